// Laying out thousands of rows is what takes time, so only the first matches are ever displayed.
for (const list of document.querySelectorAll(".searchable")) {
  const form = list.querySelector("form"), box = form.querySelector("input");
  const count = form.querySelector("output"), more = list.querySelector("button");
  const rows = [...list.querySelector("tbody").rows], step = Number(list.dataset.step);
  const cells = rows.map(row => [...row.cells].map(cell => [...cell.childNodes].map(node => node.textContent).join(" ")));
  const texts = cells.map(row => row.join("\n").toLowerCase());
  const menus = [...form.querySelectorAll("select")];
  for (const menu of menus) {
    for (const value of new Set(cells.map(row => row[menu.dataset.column]))) menu.add(new Option(value));
  }
  let most = step;
  const show = () => {
    const words = box.value.toLowerCase().split(/\s+/), chosen = menus.filter(menu => menu.selectedIndex);
    let found = 0;
    rows.forEach((row, index) => {
      const fits = words.every(word => texts[index].includes(word))
        && chosen.every(menu => cells[index][menu.dataset.column] === menu.selectedOptions[0].textContent);
      const hidden = !fits || ++found > most;
      if (row.hidden !== hidden) row.hidden = hidden;
    });
    count.value = `${found.toLocaleString("en")} of ${rows.length.toLocaleString("en")} items`;
    more.hidden = found <= most;
  };
  for (const kind of ["input", "change"]) form.addEventListener(kind, () => { most = step; show(); });
  form.addEventListener("submit", event => event.preventDefault());
  more.addEventListener("click", () => { most += 10 * step; show(); });
  form.hidden = false;
  show();
}
