// Shows the kernel's picture, reports the cells under a dragged pointer, and keeps time for Play.

function render({ model, el }) {
  let cells = []; // painted, and not yet sent
  let stroke = null; // the grid that is being painted, and where the pointer last was
  let waiting = false;
  let timer;

  function send() {
    waiting = true;
    model.send(cells.length ? { cells: cells.splice(0) } : {});
  }

  function next() {
    clearTimeout(timer);
    if (waiting) return;
    if (cells.length) send();
    else if (model.get("playing")) timer = setTimeout(send, model.get("delay"));
  }

  function show() {
    el.innerHTML = model.get("html");
    for (const grid of el.querySelectorAll("[data-rows]")) {
      Object.assign(grid.style, { cursor: "crosshair", touchAction: "none", userSelect: "none" });
    }
  }

  // A quick pointer skips cells, so this follows the line from where it last was.
  function paint({ clientX, clientY }) {
    const { box, rows, columns, x, y } = stroke;
    const n = Math.ceil(Math.hypot(clientX - x, clientY - y) / 4) || 1;
    for (let i = 1; i <= n; i++) {
      const row = Math.floor(((y + ((clientY - y) * i) / n - box.top) / box.height) * rows);
      const column = Math.floor(((x + ((clientX - x) * i) / n - box.left) / box.width) * columns);
      const inside = row >= 0 && row < rows && column >= 0 && column < columns;
      if (inside && stroke.last !== `${row} ${column}`) cells.push([row, column]);
      stroke.last = `${row} ${column}`;
    }
    Object.assign(stroke, { x: clientX, y: clientY });
    if (cells.length) next();
  }

  el.onpointerdown = (event) => {
    const grid = event.target.closest("[data-rows]");
    if (!grid || event.button !== 0) return;
    event.preventDefault();
    el.setPointerCapture(event.pointerId); // the grid itself is replaced at each redraw
    const box = grid.getBoundingClientRect();
    stroke = { box, ...grid.dataset, x: event.clientX, y: event.clientY };
    paint(event);
  };
  el.onpointermove = (event) => stroke && paint(event);
  el.onlostpointercapture = () => (stroke = null);

  model.on("change:html", show);
  model.on("change:playing", next);
  model.on("change:reply_count", () => {
    waiting = false;
    next();
  });
  show();
  next();
  return () => clearTimeout(timer);
}

export default { render };
