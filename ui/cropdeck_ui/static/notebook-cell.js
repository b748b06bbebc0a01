// Runs in a notebook's own page, not in Cropdeck's: it finds an address that reaches the app, and frames it.

const PING_TIMEOUT_MS = 5000;

/** @typedef {{place: string, url: string, ticket: string, height: number, onEveryAddress: boolean}} CellOptions */

/** @param {CellOptions} options */
async function showCropdeck(options) {
  const place = document.getElementById(options.place);
  if (!place) return;
  place.replaceChildren(make("p", { textContent: "Connecting to Cropdeck…" }));
  for (const address of addressesToTry(options)) {
    // A ticket works once, so the tab keeps the token for when the notebook is reloaded.
    const token = await askForToken(address, sessionStorage.getItem(options.place) ?? options.ticket);
    if (!token) continue;
    sessionStorage.setItem(options.place, token);
    const url = `${address}${token}/`;
    const dark = document.body.dataset.jpThemeLight === "false" || document.body.classList.contains("vscode-dark");
    const style = `display: block; box-sizing: border-box; width: 100%; height: ${options.height}px; border: 1px solid #8884`;
    place.replaceChildren(
      make("iframe", { src: `${url}?__theme=${dark ? "dark" : "light"}`, title: "Cropdeck", style }),
      make("a", { href: url, target: "_blank", rel: "noreferrer", textContent: "Open in a tab of its own" }),
    );
    return;
  }
  const { port } = new URL(options.url);
  const advice = [
    `This browser cannot reach Cropdeck on port ${port} of the kernel's machine.`,
    "Run this cell again if it was run over a minute ago or in another tab.",
    "On a remote Jupyter, install jupyter-server-proxy in the environment that runs Jupyter, and restart Jupyter.",
    `Or forward the port: in VS Code's Ports panel, or with ssh -L ${port}:127.0.0.1:${port} SERVER.`,
  ];
  place.replaceChildren(
    ...advice.map((textContent) => make("p", { textContent })),
    make("button", { textContent: "Try again", onclick: () => showCropdeck(options) }),
  );
}

/**
 * The direct way is the faster one, but on a remote Jupyter it leads to the wrong machine.
 * @param {CellOptions} options
 */
function addressesToTry({ url, onEveryAddress }) {
  const direct = new URL(url);
  const config = document.getElementById("jupyter-config-data")?.textContent;
  const base = config ? JSON.parse(config).baseUrl : document.body.dataset.baseUrl;
  if (base === undefined) return [url];
  if (onEveryAddress) direct.hostname = location.hostname;
  const proxied = new URL(`${base}proxy/${direct.port}/`, location.href);
  const local = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
  return (local ? [direct, proxied] : [proxied, direct]).map(String);
}

/**
 * @param {string} address
 * @param {string} secret the ticket or the token
 * @returns {Promise<string | undefined>} the token, if the app is at this address and takes the secret
 */
async function askForToken(address, secret) {
  try {
    const signal = AbortSignal.timeout(PING_TIMEOUT_MS);
    const response = await fetch(`${address}${secret}/ping`, { cache: "no-store", signal });
    return (await response.json()).cropdeckToken;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} tag
 * @param {object} properties
 */
function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}
