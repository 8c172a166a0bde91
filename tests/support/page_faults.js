// Returns what is wrong with the page as it is now laid out, with everything unfolded.
() => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((fold) => (fold.open = true));
  const faults = new Set();
  const report = (fault, node) => faults.add(`${fault}: <${node.localName}> ${node.textContent.trim().slice(0, 40)}`);
  const all = (selector) => [...document.body.querySelectorAll(selector)].filter((node) => node.checkVisibility());
  const ancestry = (node) => (node ? [node, ...ancestry(node.parentElement)] : []);
  const scrolls = (node) => getComputedStyle(node).overflowX === "auto";
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);

  function luminance(colour) {
    const [red, green, blue] = channels(colour).map((n) => (n <= 10 ? n / 3294 : ((n / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  }

  function contrast(node) {
    const style = getComputedStyle(node);
    const paper = ancestry(node).map((one) => getComputedStyle(one).backgroundColor).find((colour) => channels(colour)[3] !== 0);
    const ratio = luminance(node instanceof SVGElement ? style.fill : style.color) / luminance(paper);
    return Math.max(ratio, 1 / ratio);
  }

  function textBox(node) {
    const range = document.createRange();
    range.selectNodeContents(node);
    return range.getBoundingClientRect();
  }

  if (document.documentElement.scrollWidth > innerWidth) faults.add("The page scrolls sideways");
  for (const node of all("*")) {
    const overflows = node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight;
    if (overflows && scrolls(node) && !node.matches("[tabindex='0'][role][aria-label], :has(button)")) report("Scrolls, with no name or no tab stop", node);
    if (![...node.childNodes].some((child) => child instanceof Text && child.data.trim()) || node.matches(".unseen")) continue;
    if (contrast(node) < 4.5) report("Faint", node);
    const box = textBox(node), own = node.getBoundingClientRect();
    const isOffThePage = (box.left < 0 || box.right > innerWidth) && !ancestry(node).some(scrolls);
    if (isOffThePage || (!scrolls(node) && (box.left < own.left - 1 || box.right > own.right + 1))) report("Cut off", node);
  }
  for (const label of all("svg text, .columns .label")) {
    for (const other of (label.closest("svg") ?? label.closest(".columns")).querySelectorAll("text, .label")) {
      const [one, two] = [label, other].map(textBox);
      const touches = one.left < two.right + 3 && two.left < one.right + 3 && one.top < two.bottom && two.top < one.bottom;
      if (other !== label && other.checkVisibility({ visibilityProperty: true }) && label.checkVisibility({ visibilityProperty: true }) && touches) report("Labels touch", label);
    }
  }
  for (const bar of all(".bar")) if (bar.parentElement.clientWidth < 40) report("No room for a bar", bar.closest("tr, .bars"));
  for (const cell of all("td")) if (cell.clientWidth < 60 && cell.textContent.length > 30) report("Squeezed", cell);
  for (const control of all("select, input")) if (!control.labels.length) report("No label", control);
  for (const picture of all("svg, [title]")) if (!picture.matches("[role=img][aria-label]")) report("No words for a picture", picture);
  for (const table of all("table")) if (!table.querySelector("th")) report("No headings", table);
  for (const named of all("th, button, summary")) if (!named.textContent.trim()) report("No name", named.parentElement);
  for (const fold of all("details")) if (fold.children.length < 2) report("Opens on nothing", fold);
  folded.forEach((fold) => (fold.open = false));
  return [...faults];
}
