import { LRUCache } from 'lru-cache';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { isLoopback } from '../../infra/os/loopback.js';
import type { ProxySettings } from '../../src/catalog/providers.js';

/** The caller's signal is the only time limit. Node's own fetch gives up after 300 s of silence. */
const POOL = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 30_000 };

const direct = new Agent(POOL);
/** By their settings. */
const proxied = new Map<string, Dispatcher>();
const loopbackHosts = new LRUCache<string, boolean>({ max: 100, memoMethod: isLoopback });

/** The route to a service that the user named: through `proxy`, or else the process's, unless it is on loopback. */
export function dispatcherFor({ hostname }: URL, proxy?: ProxySettings): Dispatcher {
  if (loopbackHosts.memo(hostname)) return direct;
  const key = JSON.stringify(proxy ?? {});
  const dispatcher = proxied.get(key) ?? new EnvHttpProxyAgent({ ...POOL, ...proxy });
  proxied.set(key, dispatcher);
  return dispatcher;
}
