// A history of the stream task: its score at each step, which topics were true and named, and the state after each.
taskViews.push(function streamView(detail, events) {
  const { steps = [], planted = {} } = detail;
  if (!steps.length) return [];
  const MARKS = {
    found: ["pass", "●", "true and named"],
    missed: ["warn", "○", "true, and not named"],
    wrong: ["fail", "✗", "named, and not true"],
  };
  const styled = (node, style) => Object.assign(node, { style });
  const kindOf = new Map(Object.entries(planted).map(([kind, topic]) => [topic, kind]));
  const namedAt = steps.map((step) => new Set(step.named.map(([name, category]) => category ?? `“${name}”`)));
  const topics = [...new Set([...kindOf.keys(), ...steps.flatMap((step, n) => [...step.truth, ...namedAt[n]])])];

  const cell = (...content) => element("td", "", ...content);
  const heading = (...content) => withAttributes(element("th", "", ...content), { scope: "row" });
  const bar = (step) => styled(cell(
    styled(element("div", "soft", step.score.toFixed(2)), "font-size: 11px"),
    styled(element("div", ""), `height: ${Math.max(1, 80 * step.score)}px; margin: 0 12%; background: var(--accent)`),
  ), "padding-bottom: 0; vertical-align: bottom; height: 104px");

  function mark(topic, n) {
    const isTrue = steps[n].truth.includes(topic), isNamed = namedAt[n].has(topic);
    if (!isTrue && !isNamed) return cell();
    const [className, sign, title] = !isTrue ? MARKS.wrong : isNamed ? MARKS.found : MARKS.missed;
    return cell(withAttributes(element("span", className, sign), { title, role: "img", "aria-label": title }));
  }

  function topicRow(topic) {
    const name = heading(topic, kindOf.has(topic) && element("span", "soft", ` (${kindOf.get(topic)})`));
    return element("tr", kindOf.has(topic) ? "planted" : "", name, steps.map((_, n) => mark(topic, n)));
  }

  function stepView(step, n) {
    const added = events.slice(n ? steps[n - 1].end : 0, step.end);
    const names = step.named.map(([name, category]) => (category === name ? name : `${name} (${category ?? "fits no category"})`));
    const summary = [element("b", "", `Step ${n + 1}: ${step.score.toFixed(2)}`), element("span", "soft", ` ${names.join("; ") || step.status}`)];
    const plantedIds = new Set(added.filter(([, , category]) => kindOf.has(category)).map(([id]) => id));
    const shownLength = [...step.state].length;
    const about = [
      step.state_length ? `The state after it, of ${step.state_length.toLocaleString("en")} characters.` : "It keeps no state.",
      step.were_notes_cut && "The notes were cut to this length.",
      shownLength < step.state_length && `The first ${shownLength.toLocaleString("en")} are shown.`,
    ];
    return fold(summary, n === 0,
      element("p", "soft", about.filter(Boolean).join(" ")),
      step.state && longText(`The state after step ${n + 1}`, step.state),
      added.length ? fold(`Its ${added.length} events`, false, eventsTable(added, (id) => plantedIds.has(id))) : "");
  }

  const plot = element("table", "steps",
    element("tr", "", heading("Score"), steps.map(bar)),
    element("tr", "soft", heading("Step"), steps.map((_, n) => cell(n + 1))),
    topics.map(topicRow));
  const legend = Object.values(MARKS).flatMap(([className, sign, title]) => [element("span", className, sign), ` ${title}. `]);
  return [plot, element("p", "soft", legend, "Shaded topics were planted."), ...steps.map(stepView)];
});
