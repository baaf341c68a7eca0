import { hash } from 'node:crypto';
import { isJsonObject } from '../../src/common/json.js';
import { hashForm } from '../../src/common/numerals.js';

/** Keys are sorted first, so that the order in which code builds an object is no part of a stored format. */
export function hashValues(...parts: unknown[]): string {
  const sorted = (_: string, value: unknown): unknown =>
    isJsonObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : hashForm(value);
  return hash('sha256', JSON.stringify(parts, sorted)).slice(0, 32);
}
