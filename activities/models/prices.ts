import type { PriceCalculation, Provider } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import { getProvider } from '../../src/catalog/providers.js';
import { own } from '../../src/common/json.js';
import type { ModelEntry, ModelRef } from '../../src/plan/agent.js';
import type { Usage } from '../../src/protocol/conversation.js';
import type { Tokens } from './call.js';

const ONE_TOKEN: Tokens = { input: 1, output: 0 };
/** Of the input price, at every provider that reports writes to its cache. */
const CACHE_WRITE_RATE = 1.25;
const HOUR_WRITE_RATE = 2;
const BATCH_RATE = 0.5;
/** The list has the prices of these service tiers alone. */
const STANDARD_TIERS: Record<string, number> = { auto: 1, default: 1, standard_only: 1, on_demand: 1 };

/** It is a megabyte of code, which ships with the package and is never fetched. */
let priceList: Promise<typeof import('@pydantic/genai-prices')> | undefined;
/** By model: its provider with that model alone, since a search of the list takes longer than the sum. */
const providerOf = new LRUCache<string, Provider>({ max: 200 });

export async function isPriced(ref: ModelRef, declared: readonly ModelEntry[] = []): Promise<boolean> {
  return (await calculateCost(ref, ONE_TOKEN, declared)) !== null;
}

export async function getContextWindow(
  ref: ModelRef,
  declared: readonly ModelEntry[] = [],
): Promise<number | undefined> {
  return entryFor(ref, declared)?.contextWindow ?? (await listed(ref, ONE_TOKEN))?.model.context_window;
}

/** In US dollars, or null if no price is known. */
export async function calculateCost(
  ref: ModelRef,
  tokens: Tokens,
  declared: readonly ModelEntry[],
  isBatched = false,
): Promise<number | null> {
  if (isBatched) {
    // A batch has no service tiers.
    const full = await calculateCost({ ...ref, serviceTier: undefined }, tokens, declared);
    return full === null ? null : full * BATCH_RATE;
  }
  const { costPer1k, prices } = entryFor(ref, declared) ?? {};
  if (prices) return declaredCost(prices, tokens);
  if (costPer1k !== undefined) return ((tokens.input + tokens.output) * costPer1k) / 1000;
  const { selfHosted, quirks, tierRates = {} } = getProvider(ref.provider);
  if (selfHosted) return isOllamaCloud(ref) ? null : 0;
  if (quirks?.reportsCost && typeof tokens.charged === 'number') return tokens.charged;
  const rate = own({ ...STANDARD_TIERS, ...tierRates }, ref.serviceTier ?? 'default');
  const price = (await listed(ref, tokens))?.total_price;
  return price === undefined || rate === undefined ? null : price * rate;
}

/** A call's tokens and cost, and what the cache and a batch took off the cost. */
export async function calculateUsage(
  ref: ModelRef,
  tokens: Tokens,
  declared: readonly ModelEntry[],
  isBatched: boolean,
): Promise<Usage> {
  const costUsd = await calculateCost(ref, tokens, declared, isBatched);
  const usage: Usage = { inputTokens: tokens.input, outputTokens: tokens.output, costUsd };
  if (!costUsd) return usage;
  const unbatchedUsd = isBatched ? costUsd / BATCH_RATE : costUsd;
  if (isBatched) usage.batchSavedUsd = unbatchedUsd - costUsd;
  const { read, written } = getCached(tokens);
  if (read + written === 0) return usage;
  // Both sides come from the same prices: what a gateway charged may hold fees that have nothing to do with the cache.
  const priced = isBatched ? { ...ref, serviceTier: undefined } : ref;
  const isListPrice = !isBatched && tokens.charged === undefined;
  const cachedUsd = isListPrice ? costUsd : await calculateCost(priced, { ...tokens, charged: undefined }, declared);
  const plainUsd = await calculateCost(priced, { input: tokens.input, output: tokens.output }, declared);
  return { ...usage, cacheSavedUsd: cachedUsd === null || plainUsd === null ? null : plainUsd - cachedUsd };
}

function declaredCost(
  { input, cachedInput = input, output }: NonNullable<ModelEntry['prices']>,
  tokens: Tokens,
): number {
  const { read, written, forAnHour } = getCached(tokens);
  const fresh = tokens.input - read - written;
  const writes = (written - forAnHour) * CACHE_WRITE_RATE + forAnHour * HOUR_WRITE_RATE;
  return ((fresh + writes) * input + read * cachedInput + tokens.output * output) / 1e6;
}

/** A gateway's counts may add up to more than the total, and a paid answer must not be lost to that. */
function getCached({
  input,
  cacheRead,
  cacheWrite,
  cacheWriteHour,
}: Tokens): Record<'read' | 'written' | 'forAnHour', number> {
  const within = (count: unknown, most: number): number => Math.max(0, Math.min(Number(count) || 0, most));
  const read = within(cacheRead, input);
  const written = within(cacheWrite, input - read);
  return { read, written, forAnHour: within(cacheWriteHour, written) };
}

/** One model may be declared at several addresses or tiers, each with its own prices. */
function entryFor(ref: ModelRef, declared: readonly ModelEntry[]): ModelEntry | undefined {
  const named = declared.filter(({ model }) => model.provider === ref.provider && model.model === ref.model);
  const at = (baseUrl: string | undefined): ModelEntry | undefined => {
    const there = named.filter(({ model }) => model.baseUrl === baseUrl);
    return there.find(({ model }) => model.serviceTier === ref.serviceTier) ?? there[0];
  };
  return at(ref.baseUrl) ?? at(undefined) ?? named[0];
}

export function isOllamaCloud({ model, baseUrl }: ModelRef): boolean {
  return /[:-]cloud$/.test(model) || /^https:\/\/ollama\.com(\/|$)/.test(baseUrl ?? '');
}

async function listed(ref: ModelRef, tokens: Tokens): Promise<PriceCalculation | null> {
  priceList ??= import('@pydantic/genai-prices');
  const { calcPrice } = await priceList;
  const { read, written, forAnHour } = getCached(tokens);
  const usage = {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    cache_read_tokens: read,
    cache_write_tokens: written,
    ...(forAnHour > 0 && { cache_write_1h_tokens: forAnHour }),
  };
  const providerId = getProvider(ref.provider).priceId ?? ref.provider;
  const name = `${providerId}/${ref.model}`;
  const provider = providerOf.get(name);
  const price = calcPrice(usage, ref.model, provider ? { provider } : { providerId });
  if (provider || !price) return price;
  const match = { equals: ref.model.trim() };
  providerOf.set(name, { ...price.provider, models: [{ ...price.model, match }] });
  return price;
}
