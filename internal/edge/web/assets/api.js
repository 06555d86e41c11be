// Paths are relative, so the page works under any prefix that a proxy gives it.
const root = new URL("api/v1/", location.origin + location.pathname);

export const hubPath = (hub, route = "") => `hubs/${encodeURIComponent(hub)}${route && `/${route}`}`;

export function url(path, parameters = {}) {
  const target = new URL(path, root);
  target.search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined && value !== ""));
  return target;
}

/** Rejects with an error whose message is for the reader. It is `refused` if the server itself has said why. */
export async function get(path, parameters, signal) {
  const refusal = (status, message, refused) => Object.assign(new Error(message), { status, refused });
  const response = await fetch(url(path, parameters), { signal }).catch(() => {
    throw refusal(0, "The server does not answer.");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  const text = problem.detail ?? `the server answered ${response.status}`;
  throw refusal(response.status, text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : "."), Boolean(problem.detail));
}

// About as long as it takes to draw an answer.
const drawing = 150;

/** Asks a heavy question once a lighter one is on the page, so that it takes no processor time from that. */
export const after = (request, ask) => request.then(() => new Promise((resolve) => setTimeout(resolve, drawing))).then(ask);
