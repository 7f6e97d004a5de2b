// Uses a profile's page through its controls, and writes what it saw into the page for test_profile.py.

const seen = { errors: [] };
addEventListener("error", (event) => seen.errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => seen.errors.push(event.blockedURI));

function usePage() {
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const names = () => all("#kernels td.name > span").map((cell) => cell.childNodes[1].textContent);
  const sortBy = (name) => all("#kernels th button").find((button) => button.textContent === name).click();
  const enter = (selector, value, type) => {
    one(selector).value = value;
    one(selector).dispatchEvent(new Event(type));
  };
  const point = (element, type, clientX) => element.dispatchEvent(new PointerEvent(type, { bubbles: true, clientX }));

  sortBy("change");
  seen.most_improved = names().at(-1);
  enter("#grouping", "operator", "change");
  sortBy("ms");
  seen.by_operator = names();
  enter("#grouping", "", "change");
  seen.slowest_first = names();
  sortBy("calls");
  seen.most_calls_first = names();
  sortBy("calls");
  seen.fewest_calls_first = names();
  enter("#filter", "RELU", "input");
  seen.filtered = names();
  enter("#filter", "", "input");

  seen.points = all("#roofline circle").length;
  seen.slices = all("#timeline [data-kernel]").length;
  seen.memory_height = Math.round(one("#timeline .memory").getBBox().height);
  const slice = one("#timeline [data-kernel]");
  seen.picked = Number(slice.dataset.kernel);
  point(slice, "pointermove", 100);
  seen.tooltip = one("#tooltip").textContent;
  point(slice, "pointerdown", 100);
  point(slice, "pointerup", 100);
  seen.undimmed = [...new Set(all("[data-kernel]:not(.dim)").map((mark) => Number(mark.dataset.kernel)))];
  seen.details = one("tr.details").textContent;

  seen.axes = [one("#timeline").textContent];
  point(one("#timeline"), "pointerdown", 600);
  point(one("#timeline"), "pointerup", 700);
  seen.axes.push(one("#timeline").textContent);
  one("#reset-zoom").click();
  seen.axes.push(one("#timeline").textContent);

  seen.backgrounds = [getComputedStyle(document.body).backgroundColor];
  one("#theme").click();
  seen.backgrounds.push(getComputedStyle(document.body).backgroundColor);
  seen.title = document.title;
  seen.images = all("img").length;
}

addEventListener("load", () => {
  try {
    usePage();
  } catch (error) {
    seen.errors.push(error.stack);
  }
  document.body.append(Object.assign(document.createElement("pre"), { id: "seen", textContent: JSON.stringify(seen) }));
});
