// What a reader has chosen lives in the address, so that Back, a reload and a pasted link all bring it back.

export function here() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const [, pool] = path.match(/^\/pools\/(.+)$/) ?? [];
  return { path, pool: pool && decode(pool), params: Object.fromEntries(new URLSearchParams(query)) };
}

function decode(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

// withQuery leaves out empty parameters, and keeps the colons of a time readable.
export function withQuery(path, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value))).replaceAll("%3A", ":");
  return query ? `${path}?${query}` : path;
}

export const poolAddress = (name, params) => withQuery(`#/pools/${encodeURIComponent(name)}`, params);

// remember keeps something with this entry of the browser's history.
export const remember = (facts) => history.replaceState({ ...history.state, ...facts }, "");
