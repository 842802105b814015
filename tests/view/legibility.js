// WCAG 2.2's contrast of each text and of each control's outline, and each target's smaller side,
// from the computed styles of what is on the page now.
() => {
  const channels = (color) => color.match(/[\d.]+/g).map(Number);
  const isOpaque = (color) => (channels(color)[3] ?? 1) === 1;
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  function luminance(color) {
    const [r, g, b] = channels(color).map((c) => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }
  function contrast(...colors) {
    const [dark, light] = colors.map(luminance).sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05);
  }
  function behind(element) {
    const color = element ? getComputedStyle(element).backgroundColor : "rgb(255, 255, 255)";
    return isOpaque(color) ? color : behind(element.parentElement);
  }

  const found = { text: [], outline: [], size: [], overflow: [] };
  for (const element of document.body.querySelectorAll("*")) {
    const box = element.getBoundingClientRect();
    if (!box.width || !element.checkVisibility({ visibilityProperty: true })) continue;
    const style = getComputedStyle(element);
    const name = element.ariaLabel ?? (element.textContent.slice(0, 30) || element.tagName);
    const hasText = [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    if (hasText || element.matches("select, [type=text]")) {
      found.text.push([contrast(style.color, behind(element)), name]);
    }
    if (!element.matches("button, select, input, a, [role=button]")) continue;
    const target = (element.type === "checkbox" ? element.labels[0] : element).getBoundingClientRect();
    found.size.push([Math.min(target.width, target.height), name]);
    if (box.right > innerWidth || element.scrollWidth > element.clientWidth + 1) {
      if (element.type !== "text") found.overflow.push(name);
    }
    if (element.ariaDisabled === "true" || element.matches("[type=checkbox], [type=range]")) continue;
    const edge = parseFloat(style.borderTopWidth) ? style.borderTopColor : behind(element);
    found.outline.push([contrast(edge, behind(element.parentElement)), name]);
  }
  return found;
}
