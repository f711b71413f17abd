// The token lives in this tab alone. A link may bring it in its fragment, which no server sees.

export function setToken(token) {
  sessionStorage.setItem("token", token);
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

if (location.hash.startsWith("#token=")) {
  setToken(decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", location.pathname);
}

async function request(path, options) {
  // A header carries bytes, and the relay compares them with the token's UTF-8.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem("token") ?? ""));
  const response = await fetch(`api/${path}`, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  const body = await response.json().catch(() => ({ error: `The relay answered ${response.status}.` }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const get = (path) => request(path, { signal: AbortSignal.timeout(10_000) });

export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });
