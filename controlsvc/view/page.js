// The page's link to the viewer, and what shows with the panel folded away: STOP, and every warning.
// It echoes the viewer's beat (see sight.py), and notices by itself when the viewer falls silent.
// It is run, after panel.js, again after each reconnection.

function setUp() {
  const style = add(document.head, "style");
  const veil = add(document.body, "div", { id: "veil", hidden: true });
  const warnings = add(document.body, "div", { id: "warnings" });
  const button = add(document.body, "button", { id: "stop", innerHTML: "STOP <small>Esc</small>" });
  const fold = add(document.body, "button", { id: "fold", textContent: "Hide panel" });
  const chosen = { hidden: new Set(JSON.parse(localStorage.controlsvcHidden ?? "[]")) };
  const drawn = []; // the latest beats' times, each with when it came on the screen
  const viser = window.__viserMutable;
  let settings, panel, shown, silence, stopDeadline;
  let beat = { blind: "", alarms: [], cautions: [] };
  let asked = 0;
  let stopPending = false;
  let stopTrouble = "";

  function show() {
    const live = (texts) => texts.filter(Boolean).map((text) => (beat.record ? `Live: ${text}` : text));
    const alarms = new Set([stopTrouble, beat.blind, ...live(beat.alarms)].filter(Boolean));
    const record = beat.record ? [`This is the record ${beat.record.name}, not the arm.`] : [];
    const lines = [
      ...[...alarms].map((textContent) => ({ role: "alert", textContent })),
      ...[...record, ...live(beat.cautions)].map((textContent) => ({ role: "status", textContent })),
    ];
    if (JSON.stringify(lines) === shown) return;
    shown = JSON.stringify(lines);
    veil.hidden = !beat.blind;
    warnings.replaceChildren();
    for (const line of lines) add(warnings, "div", line);
  }

  function send(uuid, value) {
    viser.sendMessage({ type: "GuiUpdateMessage", uuid, updates: { value } });
  }

  // A browser that hung may hand over an old click after a new beat.
  function seenAt(event) {
    return drawn.findLast((each) => each.at <= event.timeStamp)?.time ?? 0;
  }

  // viser passes on only a value that has changed.
  function ask(action, event) {
    send(settings.action, JSON.stringify({ action, seen: seenAt(event), count: ++asked }));
  }

  // In this browser alone, and for nodes that came late too. A record's have this tab as owner.
  function showLayers() {
    for (const [title, names] of Object.entries(settings.layers)) {
      const visible = panel.shows(title);
      for (const name of names) {
        if ((viser.nodeRefFromName[name]?.visible ?? visible) === visible) continue;
        for (const owner of ["", settings.owner]) {
          viser.messageQueue.push({ type: "SetSceneNodeVisibilityMessage", name, visible, owner });
        }
        viser.requestRender();
      }
    }
  }

  function awaitBeat() {
    clearTimeout(silence);
    silence = setTimeout(() => {
      beat.blind = settings.stalled;
      show();
    }, settings.maxAgeMs);
  }

  // viser splices messages off this queue as it draws them.
  viser.messageQueue.splice = function (...range) {
    const batch = Array.prototype.splice.apply(this, range);
    const text = batch.findLast((each) => each.uuid === settings.beat && each.updates?.value);
    if (text) {
      beat = JSON.parse(text.updates.value);
      if (drawn.push({ time: beat.time, at: performance.now() }) > 50) drawn.shift();
      send(settings.echo, beat.time);
      awaitBeat();
      if (beat.stopped && !beat.blind && !stopPending) stopTrouble = "";
      show();
      panel.update(beat);
      showLayers();
    }
    return batch;
  };

  // A drag is viser's message, and goes by the last echo. Date an old one back.
  addEventListener("pointerdown", (event) => {
    const isOld = drawn.at(-1)?.at - event.timeStamp > settings.maxAgeMs;
    if (isOld) send(settings.echo, seenAt(event));
  }, true);

  fold.onclick = () => {
    fold.textContent = document.body.classList.toggle("folded") ? "Show panel" : "Hide panel";
  };

  function reportStop(trouble) {
    clearTimeout(stopDeadline);
    stopTrouble = trouble && `THE STOP WAS NOT CONFIRMED. Use the emergency stop. ${trouble}`;
    show();
  }

  function stop() {
    stopPending = true;
    clearTimeout(stopDeadline);
    stopDeadline = setTimeout(reportStop, 1000, "No answer has come.");
    viser.sendMessage({ type: "CommandTriggerMessage", uuid: settings.stop });
  }

  button.onpointerdown = stop;
  button.onclick = (event) => event.detail || stop(); // by the keyboard
  // viser would ignore the key while a checkbox has the focus, or Shift is down.
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    stop();
  }, true);

  return {
    connected(given) {
      settings = given;
      style.textContent = settings.style;
      document.title = `${settings.robot} · controlsvc`;
      panel?.remove();
      panel = makePanel(settings, chosen, ask);
      awaitBeat();
      if (stopPending) stop(); // it was lost with the last connection
    },
    stopAnswered(trouble) {
      stopPending = false;
      reportStop(trouble);
    },
  };
}

window.controlsvc ??= setUp();
