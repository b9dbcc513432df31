// The second click of a double click presses no button. It would repeat the first, or land on whatever has
// taken that button's place, as Stop takes Send's.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target as Element).closest("button")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);
