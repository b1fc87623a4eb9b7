// Run All selects the notebook's last cell, however early it stops. This JupyterLab plugin selects
// the cell that stopped it. It imports nothing, so it needs no build step.
(() => {
  const RUN_COMMANDS = [
    "notebook:run-all-cells",
    "notebook:run-all-above",
    "notebook:run-all-below",
    "notebook:restart-run-all",
  ];

  /** Select and show the cell of `notebook` that ran last, if it raised an error. */
  async function revealFailedCell(notebook) {
    const counts = notebook.widgets.map((cell) => cell.model.executionCount ?? 0);
    const index = counts.indexOf(Math.max(...counts));
    const outputs = notebook.widgets[index]?.model.outputs?.toJSON() ?? [];
    if (outputs.some((output) => output.output_type === "error")) {
      notebook.deselectAll();
      notebook.activeCellIndex = index;
      await notebook.scrollToItem(index, "center");
    }
  }

  const plugin = {
    id: "rlcourse-run-all:plugin",
    autoStart: true,
    activate(app) {
      app.commands.commandExecuted.connect(async (_, { id, result }) => {
        const notebook = app.shell.currentWidget?.content;
        if (RUN_COMMANDS.includes(id) && notebook?.scrollToItem) {
          await result;
          await revealFailedCell(notebook);
        }
      });
    },
  };

  // The module federation container through which JupyterLab loads a prebuilt extension.
  (window._JUPYTERLAB ??= {})["rlcourse-run-all"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
