import { Failure } from '../common/errors.js';
import { own } from '../common/json.js';
import { MODEL_APIS, type ModelApi, type ModelRef } from '../plan/agent.js';
import { resolveSetting } from '../plan/tools.js';
import { type Cloud, PROVIDERS, type Provider, type Quirks, RETIREMENTS } from './provider-table.js';

export type Env = Readonly<Record<string, string | undefined>>;

export const DEFAULT_MODEL = 'gpt-6-luna';

/** Where a call goes and what it carries. It holds a key, so it is made at call time and never stored. */
export interface Endpoint {
  /** With no slash at the end. */
  baseUrl: string;
  api: ModelApi;
  /** The file or the environment names the API. */
  isApiChosen?: true;
  cloud?: CloudAccount;
  key?: string;
  /** Where the key comes from or would come from, as a message names it. */
  keySource: string;
  /** Whether this is the provider's own service, and not a server that a file or the environment named. */
  official: boolean;
  /** The file's `extra_headers`, and account settings, which go wherever the provider's key goes. */
  headers: Record<string, string>;
  proxy?: ProxySettings;
}

export interface ProxySettings {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

/** What finds a cloud's credentials, and addresses a request with them. */
export interface CloudAccount {
  name: Cloud['name'];
  env: Env;
  /** The endpoint's key replaces the cloud's own credentials. */
  hasKey: boolean;
  region: string;
  project?: string;
  service?: string;
}

export function normalizeProvider(name: string): string {
  const lower = name.trim().toLowerCase();
  return Object.entries(PROVIDERS).find(([, { aliases }]) => aliases?.includes(lower))?.[0] ?? lower;
}

/**
 * `provider/model` picks a provider. A bare name goes to OpenAI. Beside a `base_url`, a prefix that names no
 * provider is part of the model's id, as in `Qwen/Qwen3-8B`.
 */
export function parseModel(text: string, baseUrl?: string): ModelRef {
  const name = text.trim();
  const slash = name.indexOf('/');
  const provider = normalizeProvider(name.slice(0, Math.max(slash, 0)));
  const prefixed = provider !== '' && (baseUrl === undefined || Object.hasOwn(PROVIDERS, provider));
  const ref = prefixed ? { provider, model: name.slice(slash + 1).trim() } : { provider: 'openai', model: name };
  return baseUrl === undefined ? ref : { ...ref, baseUrl };
}

export function formatModel({ provider, model }: ModelRef): string {
  return provider === 'openai' && !model.includes('/') ? model : `${provider}/${model}`;
}

export function modelFromEnv(env: Env): ModelRef | undefined {
  const named = firstSet(env, ['MODEL_NAME', 'OPENAI_MODEL_NAME']);
  return named && parseModel(named.value);
}

export function defaultModel(env: Env): ModelRef {
  return modelFromEnv(env) ?? parseModel(DEFAULT_MODEL);
}

export function isKnownProvider(provider: string, env: Env): boolean {
  return Object.hasOwn(PROVIDERS, provider) || firstSet(env, urlVariables(provider)) !== undefined;
}

export function getProvider(name: string): Provider {
  return own(PROVIDERS, name) ?? {};
}

function getRoute({ provider, model }: ModelRef): Cloud['routes'][number] | undefined {
  return getProvider(provider).cloud?.routes.find(({ models }) => models.test(model));
}

export function getQuirks(ref: ModelRef): Quirks {
  return getRoute(ref)?.quirks ?? getProvider(ref.provider).quirks ?? {};
}

/** The model and then its fallbacks. */
export function getCandidates({ fallback = [], ...model }: ModelRef): ModelRef[] {
  return [model, ...fallback];
}

/** Says that a model has shut down or is about to, and what to use instead. */
export function retirementNotice(ref: ModelRef, today: Date): string | undefined {
  return getRetirement(ref, today)?.notice;
}

export function getRetirement(ref: ModelRef, today: Date): { isShutDown: boolean; notice: string } | undefined {
  if (ref.baseUrl !== undefined) return undefined;
  const undated = ref.model.replace(/-\d{4}-?\d\d-?\d\d$/, '');
  const found = own(RETIREMENTS, ref.provider)?.find(([models]) => models.test(undated));
  if (!found) return undefined;
  const [, date, advice] = found;
  const isShutDown = today.toISOString().slice(0, 10) >= date;
  return {
    isShutDown,
    notice: `${formatModel(ref)} ${isShutDown ? 'was shut down' : 'shuts down'} on ${date}. ${advice}`,
  };
}

/**
 * A provider's key goes only to that provider, or to where the environment moved it. A `base_url` in a file gets the
 * `api_key` beside it, or none. `secrets` holds the keys that were written in the file.
 */
export function resolveEndpoint(ref: ModelRef, env: Env, secrets: Record<string, string>): Endpoint {
  const provider = getProvider(ref.provider);
  const fromFile = ref.baseUrl !== undefined;
  const { key, keySource } = resolveKey(ref, env, secrets);
  // Like a key, a cloud's credentials never go to an address in a file.
  const cloud = fromFile ? undefined : getAccount(ref, env, key !== undefined);
  const route = getRoute(ref);
  const usualUrl = cloud && route ? route.origin(cloud.region) + route.path : provider.baseUrl;
  const baseUrl = resolveUrl(ref, env, usualUrl, route?.path ?? provider.rootPath);
  const { hostname } = new URL(baseUrl);
  const isAt = ({ baseUrl: own, ownHosts }: Provider): boolean => own === baseUrl || Boolean(ownHosts?.test(hostname));
  const official = usualUrl === baseUrl || isAt(provider) || provider.ownResource === true;
  const keyOptional = fromFile || cloud || provider.keyless === 'always' || (provider.keyless === 'moved' && !official);
  if (key === undefined && (ref.apiKey !== undefined || !keyOptional)) {
    throw new Failure(
      'auth',
      `${formatModel(ref)} needs a key. Set ${keySource}${ref.apiKey && 'secret' in ref.apiKey ? '' : ' in the environment or in .env'}.`,
    );
  }
  if (key !== undefined && /[^ -~]/.test(key)) {
    throw new Failure('auth', `${keySource} holds a line break or another character that no key has. Copy it again.`);
  }
  const chosenApi = ref.api ?? (fromFile ? undefined : apiFromEnv(ref, env));
  const owner = Object.values(PROVIDERS).find(isAt);
  const usualApi = route?.api ?? owner?.api ?? (fromFile ? undefined : provider.apiWhenMoved);
  const isChatOnly = (owner ?? provider).chatOnlyUrls?.test(baseUrl);
  return {
    baseUrl,
    api: chosenApi ?? (isChatOnly ? undefined : usualApi) ?? 'chat',
    ...(chosenApi && { isApiChosen: true }),
    ...(cloud && { cloud }),
    ...(key === undefined ? {} : { key }),
    keySource: (cloud && !cloud.hasKey && provider.cloud?.credentials) || keySource,
    official,
    headers: resolveHeaders(ref, env, secrets),
    ...getProxy(env),
  };
}

/** Empty if `env` names no proxy. */
export function getProxy(env: Env): { proxy?: ProxySettings } {
  const read = (name: string): string => firstSet(env, [name, name.toUpperCase()])?.value ?? '';
  const proxy = { httpProxy: read('http_proxy'), httpsProxy: read('https_proxy'), noProxy: read('no_proxy') };
  return proxy.httpProxy || proxy.httpsProxy ? { proxy } : {};
}

function getAccount(ref: ModelRef, env: Env, hasKey: boolean): CloudAccount | undefined {
  const { cloud } = getProvider(ref.provider);
  if (!cloud) return undefined;
  const { name, regionVariables, defaultRegion, projectVariables = [] } = cloud;
  const named = firstSet(env, regionVariables);
  const region = named?.value ?? defaultRegion ?? '';
  if (!/^[a-z][a-z0-9-]*$/.test(region)) {
    throw new Failure(
      'model_not_found',
      `${formatModel(ref)} needs a region, such as us-east-1. Set ${named?.name ?? regionVariables[0]}.`,
    );
  }
  const project = firstSet(env, projectVariables)?.value;
  // Vertex takes no key at these addresses.
  return { name, env, hasKey: hasKey && name === 'aws', region, project, service: getRoute(ref)?.service };
}

function resolveHeaders(ref: ModelRef, env: Env, secrets: Record<string, string>): Record<string, string> {
  const ofAccount = Object.entries((ref.baseUrl === undefined && getProvider(ref.provider).headerVariables) || {});
  const headers: Record<string, string> = {};
  for (const [header, name] of ofAccount) {
    const found = firstSet(env, [name]);
    if (found) headers[header] = found.value;
  }
  for (const [header, setting] of Object.entries(ref.extraHeaders ?? {})) {
    const value = resolveSetting(setting, env, secrets).trim();
    if (/[^\t -~]/.test(value)) {
      throw new Failure(
        'auth',
        `The header ${header} of ${formatModel(ref)} holds a line break or another character that HTTP refuses.`,
      );
    }
    headers[header] = value;
  }
  return headers;
}

function apiFromEnv({ provider }: ModelRef, env: Env): ModelApi | undefined {
  const named = firstSet(env, [variable(provider, 'WIRE_API')]);
  const api = MODEL_APIS.find((name) => name === named?.value.toLowerCase());
  if (named && !api) throw new Failure('provider', `${named.name} must be one of ${MODEL_APIS.join(', ')}.`);
  return api;
}

function resolveUrl(ref: ModelRef, env: Env, usualUrl: string | undefined, rootPath = ''): string {
  const variables = urlVariables(ref.provider);
  const named = ref.baseUrl === undefined ? firstSet(env, variables) : { name: 'base_url', value: ref.baseUrl.trim() };
  if (!named) {
    if (usualUrl !== undefined) return usualUrl;
    throw new Failure(
      'model_not_found',
      Object.hasOwn(PROVIDERS, ref.provider)
        ? `${formatModel(ref)} needs the address of your server. Set ${variables[0]}, or give llm a base_url.`
        : `Unknown provider "${ref.provider}" in ${formatModel(ref)}. If it has an OpenAI-compatible API, set ` +
            `${variables[0]} and ${variable(ref.provider, 'API_KEY')}. If "${ref.provider}/" is part of the model's id, ` +
            `put one of these in front of it: ${Object.keys(PROVIDERS).join(', ')}.`,
    );
  }
  // The value stays out of these messages: it may hold a password, or be a key that was set in the wrong place.
  const url = URL.canParse(named.value) ? new URL(named.value) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new Failure('model_not_found', `${named.name} must be an address that starts with http:// or https://.`);
  }
  if (url.username || url.password) {
    throw new Failure('auth', `${named.name} holds a user name or password. Take it out, and give a key instead.`);
  }
  const path = url.pathname.replace(/\/(chat\/completions\/?)?$/, '');
  return url.origin + (path || rootPath) + url.search;
}

function resolveKey(ref: ModelRef, env: Env, secrets: Record<string, string>): { key?: string; keySource: string } {
  const inFile = 'the api_key beside the model in the file';
  if (ref.apiKey && 'secret' in ref.apiKey) {
    return { key: firstSet(secrets, [ref.apiKey.secret])?.value, keySource: inFile };
  }
  if (!ref.apiKey && ref.baseUrl !== undefined) return { keySource: inFile };
  const usual = ref.apiKey?.env ?? variable(ref.provider, 'API_KEY');
  const names = ref.apiKey ? [usual] : [...(getProvider(ref.provider).keyVariables ?? []), usual];
  const found = firstSet(env, names);
  return { key: found?.value, keySource: found?.name ?? names[0] ?? usual };
}

function urlVariables(provider: string): string[] {
  return [
    variable(provider, 'BASE_URL'),
    variable(provider, 'API_BASE'),
    ...(getProvider(provider).urlVariables ?? []),
  ];
}

function variable(provider: string, suffix: string): string {
  return `${provider.toUpperCase().replace(/[^A-Z0-9]/g, '_')}_${suffix}`;
}

/** A blank variable counts as unset, as `.env` templates leave them. */
function firstSet(env: Env, names: string[]): { name: string; value: string } | undefined {
  return names.map((name) => ({ name, value: own(env, name)?.trim() ?? '' })).find(({ value }) => value !== '');
}
