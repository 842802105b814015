// The pendant. It is built once for a connection, and each beat only changes texts and whether
// buttons can be pressed. Whatever comes from the viewer is set as text, never as HTML.

const PAGES = ["Joints", "Tool", "Status", "Episode", "Record", "Show"];
const AXES = ["x", "y", "z", "turn x", "turn y", "turn z"];
const EPISODE_ROWS = [["Start episode", "Mark"], ["End as success", "End as failure"], ["Discard"]];
const LIVE_LAYERS = ["Obstacles", "Held objects", "Nearest pair"]; // a record's are not drawn

function add(parent, tag, properties) {
  return Object.assign(parent.appendChild(document.createElement(tag)), properties);
}

// Setting what is already so would still cost a layout, which a small PC feels.
function set(element, key, value) {
  if (element[key] !== value) element[key] = value;
}

function write(element, text) {
  set(element, "textContent", text);
}

// `chosen` outlasts the connection. `ask(action, event)` sends to the viewer.
function makePanel(settings, chosen, ask) {
  const root = add(document.body, "aside", { id: "panel", ariaLabel: "Pendant" });
  const updates = [];
  let beat, readout;
  const onBeat = (update) => updates.push(update);
  const fact = (group, label) => (group ? `${group} ${label}` : label);

  function part(parent, className, isShown, tag = "div") {
    const element = add(parent, tag, { className });
    if (isShown) onBeat(() => set(element, "hidden", !isShown()));
    return element;
  }

  function text(parent, tag, read, name) {
    const element = add(parent, tag);
    if (name) element.dataset.fact = name;
    onBeat(() => write(element, read() ?? ""));
    return element;
  }

  // Not `disabled`, which would take the keyboard's focus away at each step.
  function button(parent, label, isReady, press) {
    const element = add(parent, "button", { textContent: label });
    element.onclick = (event) => element.ariaDisabled === "true" || press(event);
    element.onkeydown = (event) => {
      if (event.repeat && event.key === "Enter") event.preventDefault(); // one press, one click
    };
    onBeat(() => set(element, "ariaDisabled", String(!isReady())));
    return element;
  }

  function command(parent, label, group) {
    const offer = () => (group === undefined ? beat.buttons : beat.groupButtons[group]);
    const press = (event) => ask({ type: "Click", button: label, group }, event);
    return button(parent, label, () => offer()?.[label], press);
  }

  function jogs(row, name, target) {
    const isReady = () => beat.groupButtons[target().group]?.Jog;
    for (const [sign, label, word] of [[-1, "−", "minus"], [1, "+", "plus"]]) {
      const press = (event) => ask({ type: "Jog", ...target(), sign, step: chosen.step }, event);
      const element = button(row, label, isReady, press);
      element.ariaLabel = `Jog ${name} ${word}`;
      onBeat(() => set(element, "hidden", Boolean(beat.record)));
      if (sign < 0) row.prepend(element);
    }
  }

  function choice(parent, key, labels, values, isShown) {
    const row = Object.assign(part(parent, "choice", isShown), { role: "group", ariaLabel: key });
    if (key === "step") add(row, "span", { className: "hint", textContent: "Step" });
    if (!values.includes(chosen[key])) chosen[key] = values[0];
    values.forEach((value, index) => {
      const element = add(row, "button", { textContent: labels[index] });
      element.onclick = () => {
        chosen[key] = value;
        update(beat);
      };
      onBeat(() => set(element, "ariaPressed", String(chosen[key] === value)));
    });
  }

  function facts(parent, read, group = "") {
    const list = add(parent, "dl");
    onBeat(() => {
      const rows = Object.entries(read() ?? {});
      while (list.children.length > 2 * rows.length) list.lastChild.remove();
      rows.forEach(([label, value], index) => {
        write(list.children[2 * index] ?? add(list, "dt"), label);
        const cell = list.children[2 * index + 1] ?? add(list, "dd");
        set(cell.dataset, "fact", fact(group, label));
        write(cell, value);
      });
      set(list, "hidden", !rows.length);
    });
  }

  const on = (...pages) => () => pages.includes(chosen.page);
  const drives = () => !beat.record;

  function heading() {
    const header = add(root, "header");
    add(header, "h1", { textContent: settings.robot });
    const live = () => (beat.episode?.running ? "● recording" : `on ${beat.driver}`);
    text(header, "span", () => (beat.record ? "in a record" : live()));
    const mode = text(header, "b", () => readout?.mode, "Mode");
    const control = text(root, "p", () => beat.control, "Control");
    part(root, "hint", () => !settings.mayCommand, "p").textContent =
      "This page may only watch and stop.";
    control.id = "control";
    onBeat(() => {
      set(mode.dataset, "mode", readout?.mode ?? "");
      control.classList.toggle("ours", beat.inControl);
      set(control, "title", control.textContent);
    });
  }

  function robotButtons() {
    const grid = part(root, "grid", () => drives() && settings.places.length);
    for (const labels of settings.places) {
      const current = () => labels.find((label) => label in beat.buttons) ?? labels[0];
      for (const label of labels) {
        const element = command(grid, label);
        onBeat(() => set(element, "hidden", label !== current()));
      }
    }
    if (!settings.pendant) return;
    const anchor = Object.assign(part(root, "", () => beat.question), { id: "question" });
    const box = Object.assign(part(anchor, "stack"), { role: "alertdialog", ariaLabel: "Disable" });
    text(box, "p", () => beat.question);
    const answers = part(box, "row");
    command(answers, "Disable anyway").className = "danger";
    command(answers, "Cancel");
  }

  function scrubber() {
    const box = Object.assign(part(root, "stack", () => beat.record), { id: "scrubber" });
    const row = part(box, "frames");
    const isOpen = () => beat.record?.frames;
    const slider = add(row, "input", { type: "range", value: 0, ariaLabel: "Time in the record" });
    slider.oninput = (event) => ask({ type: "Scrub", frame: slider.valueAsNumber }, event);
    for (const [by, label, name] of [[-1, "◀", "Earlier"], [1, "▶", "Later"]]) {
      button(row, label, isOpen, (event) => {
        slider.valueAsNumber += by;
        slider.oninput(event);
      }).ariaLabel = name;
    }
    let name;
    onBeat(() => {
      set(slider, "max", String((isOpen() ?? 1) - 1));
      if (name !== beat.record?.name) slider.value = 0;
      name = beat.record?.name;
    });
    button(box, "Back to the arm", () => true, (e) => ask({ type: "OpenRecord", name: null }, e));
    facts(box, () => beat.record?.facts ?? { Time: "reading…" });
  }

  function joints(parent, group, own) {
    const list = part(parent, "stack", on("Joints"));
    group.joints.forEach((name, axis) => {
      const row = part(list, "joint");
      const middle = add(row, "div");
      const joint = () => own()?.joints[axis];
      add(middle, "span", { textContent: name });
      text(middle, "b", () => joint()?.value, fact(group.name, name));
      const mark = add(part(middle, "range"), "i");
      text(middle, "small", () => joint()?.room, fact(group.name, `${name} room`));
      onBeat(() => {
        row.classList.toggle("near", Boolean(joint()?.near));
        set(mark, "hidden", (joint()?.place ?? null) === null);
        mark.style.left = `${100 * joint()?.place}%`;
      });
      if (settings.pendant) jogs(row, name, () => ({ group: group.name, axes: "joint", axis }));
    });
  }

  function tool(parent, group, own) {
    const box = part(parent, "stack", on("Tool"));
    if (settings.pendant) {
      choice(box, "axes", ["Tool's axes", "Base's axes"], ["tool", "base"], drives);
      const grid = part(box, "axes", drives);
      AXES.forEach((name, axis) => {
        const row = part(grid, "axis");
        add(row, "span", { textContent: name });
        jogs(row, name, () => ({ group: group.name, axes: chosen.axes, axis }));
      });
    }
    facts(box, () => own()?.tool, group.name);
  }

  function plot(parent, group, own, key, title, unit, least) {
    const figure = part(parent, key, null, "figure");
    const caption = add(figure, "figcaption");
    add(caption, "span", { textContent: title });
    const scale = add(caption, "small");
    text(caption, "b", () => own()?.[key], fact(group.name, title));
    figure.insertAdjacentHTML("beforeend", `<svg role="img" viewBox="0 -4 100 108"
      preserveAspectRatio="none"><path class="curve"/><path class="cursor"/></svg>`);
    const [curve, cursor] = figure.querySelectorAll("path");
    figure.lastChild.ariaLabel = `Plot of ${fact(group.name, key)}`;
    const ends = part(figure, "ends");
    text(ends, "small", () => (beat.record ? "0 s" : `${settings.plotSeconds} s ago`));
    text(ends, "small", () => (beat.record ? `${beat.record.length?.toFixed(1) ?? 0} s` : "now"));
    let drawn;
    onBeat(() => {
      const values = own()?.curves[key] ?? [];
      const peak = Math.max(least, ...values);
      const decade = 10 ** Math.floor(Math.log10(peak));
      const top = decade * [1, 2, 5, 10].find((factor) => factor * decade >= peak);
      write(scale, `0 to ${top} ${unit}`);
      // A live plot's holes are times when nothing came. A short record only has fewer points.
      let lifted = true;
      const strokes = values.map((value, index) => {
        if (value === null) {
          lifted ||= !beat.record && values[index - 1] === null && values[index - 2] === null;
          return "";
        }
        const point = `${(100 * index) / (values.length - 1)} ${100 - (100 * value) / top}`;
        const stroke = lifted ? `M${point}h0` : `L${point}`;
        lifted = false;
        return stroke;
      });
      const at = (100 * beat.record?.time) / beat.record?.length;
      const paths = [strokes.join(""), Number.isFinite(at) ? `M${at} -4v108` : ""];
      if (drawn === String(paths)) return;
      drawn = String(paths);
      curve.setAttribute("d", paths[0]);
      cursor.setAttribute("d", paths[1]);
    });
  }

  function groupSection(group) {
    const isShown = () => chosen.group === group.name && on("Joints", "Tool", "Status")();
    const section = part(root, "", isShown, "section");
    const own = () => readout?.groups[group.name];
    joints(section, group, own);
    tool(section, group, own);
    if (settings.pendant) {
      const row = part(section, "row", () => drives() && on("Joints", "Tool")());
      const gripper = group.gripper ? ["Close gripper", "Open gripper"] : [];
      for (const label of ["Freedrive", "Hold", ...gripper]) command(row, label, group.name);
    }
    const mode = () => (group.name && own() ? { Mode: own().mode } : {});
    facts(section, () => ({ ...mode(), ...own()?.facts }), group.name);
    plot(section, group, own, "error", "Error", "mm", 1);
    plot(section, group, own, "force", "Force", "N", 5);
  }

  function episodes() {
    const section = part(root, "", on("Episode"), "section");
    part(section, "hint", () => !beat.episode, "p").textContent =
      "To record episodes, start the daemon with --episodes FOLDER.";
    if (settings.mayCommand) {
      const box = part(section, "stack", () => beat.episode);
      const label = add(box, "label", { textContent: "Task of the next episode" });
      const task = add(label, "input", { type: "text", maxLength: settings.taskLength });
      onBeat(() => set(task, "placeholder", beat.episode?.nextTask ?? ""));
      for (const labels of EPISODE_ROWS) {
        const row = part(box, "row");
        for (const label of labels) {
          button(row, label, () => beat.episode?.buttons[label], (event) => {
            const { number } = beat.episode;
            ask({ type: "EpisodeClick", button: label, number, task: task.value }, event);
          });
        }
      }
    }
    facts(section, () => beat.episode?.facts);
  }

  function records() {
    const section = part(root, "", on("Record"), "section");
    const box = part(section, "stack", () => beat.records.length);
    const list = add(add(box, "label", { textContent: "Records, the newest first" }), "select");
    let listed;
    onBeat(() => {
      if (listed === JSON.stringify(beat.records)) return;
      listed = JSON.stringify(beat.records);
      const kept = list.value;
      list.replaceChildren(...beat.records.map((name) => new Option(name, name, false, name === kept)));
    });
    const open = (event) => ask({ type: "OpenRecord", name: list.value }, event);
    button(box, "Open record", () => !beat.inControl, open);
    part(box, "hint", () => beat.inControl, "p").textContent =
      "Press Release control first: a record takes the arm's place in the picture.";
    part(section, "hint", () => !beat.records.length, "p").textContent =
      "There is no record to open. Start the viewer with --records FOLDER.";
  }

  function layers() {
    const section = part(root, "", on("Show"), "section");
    for (const title of Object.keys(settings.layers)) {
      const label = part(section, "box", null, "label");
      const box = add(label, "input", { type: "checkbox", checked: !chosen.hidden.has(title) });
      label.append(title);
      box.onchange = () => {
        chosen.hidden[box.checked ? "delete" : "add"](title);
        localStorage.controlsvcHidden = JSON.stringify([...chosen.hidden]);
      };
    }
  }

  function update(newest) {
    beat = newest;
    readout = beat.record ? beat.record.readout : beat.readout;
    for (const each of updates) each();
    set(root, "hidden", false);
  }

  root.hidden = true; // until there is something to say
  heading();
  robotButtons();
  scrubber();
  choice(root, "page", PAGES, PAGES);
  const names = settings.groups.map((group) => group.name);
  choice(root, "group", names, names, () => names.length > 1 && on("Joints", "Tool", "Status")());
  if (settings.pendant) {
    const isShown = () => drives() && on("Joints", "Tool")();
    choice(root, "step", settings.steps, [...settings.steps.keys()], isShown);
  }
  settings.groups.forEach(groupSection);
  facts(part(root, "", on("Status"), "section"), () => readout?.facts);
  episodes();
  records();
  layers();

  return {
    update,
    remove: () => root.remove(),
    shows: (title) => !chosen.hidden.has(title) && !(beat.record && LIVE_LAYERS.includes(title)),
  };
}
