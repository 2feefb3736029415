// The admin API. The token lives in this tab's session storage, and goes nowhere but the node.

const patienceMS = 15_000;

export const session = {
  get token() { return sessionStorage.getItem('token'); },
  begin(token) { sessionStorage.setItem('token', token); },
  end() { sessionStorage.removeItem('token'); },
};

// A Problem is the node's refusal of a call. Its faults are those of a rules file.
export class Problem extends Error {
  constructor(status, { detail, errors }) {
    super(detail ?? `status ${status}`);
    this.status = status;
    this.faults = errors ?? [];
  }
}

export async function call(method, path, body, headers) {
  const response = await fetch(`v1/${path}`, {
    method,
    body,
    headers: { Authorization: `Bearer ${session.token}`, ...headers },
    signal: AbortSignal.timeout(patienceMS),
  });
  if (response.ok) return response;
  throw new Problem(response.status, await response.json().catch(() => ({})));
}

export const get = async (path) => (await call('GET', path)).json();

export const post = async (path, value) => (await call('POST', path, JSON.stringify(value))).json();
