// Label each block that scrolls sideways, since a phone shows no scroll bar.
"use strict";

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  // It also reports a block when its fold is opened, and when the phone is turned.
  const observer = new ResizeObserver((changes) => {
    requestAnimationFrame(() => {
      for (const { target } of changes) {
        target.classList.toggle("scrolls", target.scrollWidth > target.clientWidth + 2);
      }
    });
  });
  for (const block of document.querySelectorAll(".math-wrapper, .table-wrapper, .result, .highlight pre")) {
    observer.observe(block);
  }
});
