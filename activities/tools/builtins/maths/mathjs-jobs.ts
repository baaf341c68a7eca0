import { createRequire } from 'node:module';
import type { MathJsInstance } from 'mathjs';
import { getErrorMessage } from '../../../../src/common/errors.js';
import { type Json, type JsonObject, own } from '../../../../src/common/json.js';
import { clip, type ResultLimits } from '../limits.js';

// The library in one file loads eight times as fast as its thousand modules.
const math: MathJsInstance = createRequire(import.meta.url)('mathjs/lib/browser/math.js');

const DIGITS = 100;
/** The functions that mathjs advises turning off for untrusted expressions. */
const UNSAFE = ['import', 'createUnit', 'reviver', 'evaluate', 'parse', 'simplify', 'derivative', 'resolve'];

/** Numbers, operators and common functions. Unlike a unit or `config`, none of them changes the instance that reads it. */
const PLAIN_PARTS =
  /[\d\s.,+\-*/^%!()[\]]+|\b(?:pi|e|sqrt|abs|round|floor|ceil|min|max|sum|mean|pow|exp|ln|log(?:2|10)?|sin|cos|tan)\b/g;

type Calculator = (notation: string) => unknown;

/** For plain expressions, since a new instance takes a hundred times as long as a sum. */
const shared = new Map<string, Calculator>();

export function calculate({ expression, limits }: { expression: string; limits: ResultLimits }): JsonObject {
  const notation = expression.replaceAll('**', '^').replaceAll('×', '*').replaceAll('÷', '/').replaceAll('−', '-');
  let value: unknown;
  try {
    // Decimals keep 0.1 + 0.2 and large products exact, but cannot be mixed with complex numbers.
    value = evaluateInDecimals(notation);
  } catch {
    value = evaluate(notation, 'number');
  }
  return { result: present(value, limits) };
}

/** sin(pi) comes out tiny and tan(pi / 2) huge. Unlike a true result of that size, each moves when digits are added. */
function evaluateInDecimals(notation: string): unknown {
  const value = evaluate(notation, 'BigNumber');
  if (!math.isBigNumber(value) || !(Math.abs(value.e) > DIGITS / 3)) return value;
  const finer = evaluate(notation, 'BigNumber', DIGITS * 2);
  if (!math.isBigNumber(finer)) return value;
  if (finer.isZero() || finer.e < value.e - 10) return 0;
  return finer.e > value.e + 10 ? Infinity : value;
}

function evaluate(notation: string, number: 'BigNumber' | 'number', precision = DIGITS): unknown {
  const isPlain = notation.replace(PLAIN_PARTS, '') === '';
  const kind = `${number} ${precision}`;
  const calculator = (isPlain && shared.get(kind)) || createCalculator(number, precision);
  if (isPlain) shared.set(kind, calculator);
  const value = calculator(notation);
  return math.isResultSet(value) ? value.entries.at(-1) : value;
}

function createCalculator(number: 'BigNumber' | 'number', precision: number): Calculator {
  const instance = math.create({ number, precision, relTol: 1e-60, absTol: 1e-63 } as never) as MathJsInstance;
  const { parse } = instance;
  const off = (name: string) => () => {
    throw new Error(`${name} is not available in the calculator.`);
  };
  instance.import(
    { ln: instance.log, ...Object.fromEntries(UNSAFE.map((name) => [name, off(name)])) },
    { override: true },
  );
  return (notation) => parse(notation).evaluate();
}

function present(value: unknown, { resultChars }: ResultLimits): Json {
  if (typeof value === 'boolean') return value;
  if (value === undefined || typeof value === 'function') throw new Error('That expression has no value.');
  if (typeof value !== 'number' && !math.isBigNumber(value))
    return clip(math.format(value, { precision: 15 }), resultChars);
  // The last digits hold the error of rounding, as in 1 / 3 * 3.
  const decimal = math.bignumber(value).toSignificantDigits(DIGITS - 10);
  if (!decimal.isFinite()) throw new Error('The result is not a finite number. Look for a division by zero.');
  const number = decimal.toNumber();
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER && (number !== 0 || decimal.isZero())) return number;
  // JSON's numbers would lose digits.
  return typeof value !== 'number' && decimal.isInteger() && decimal.e < DIGITS - 10
    ? decimal.toFixed()
    : decimal.toSignificantDigits(15).toString();
}

/** Those that mathjs lacks or rounds. */
const EXTRA_UNITS = { nmi: '1852 m', cal: '4.184 J', kcal: '4184 J', acre: '4046.8564224 m^2' };
const TEMPERATURES: Record<string, string> = { c: 'degC', f: 'degF', k: 'K', centigrade: 'degC' };
const SPELLINGS: Record<string, string> = {
  mph: 'mi/h',
  kph: 'km/h',
  kmh: 'km/h',
  knot: 'nmi/h',
  knots: 'nmi/h',
  'nautical mile': 'nmi',
  'nautical miles': 'nmi',
  pound: 'lb',
  pounds: 'lb',
  'fl oz': 'floz',
  'fluid ounce': 'floz',
  'fluid ounces': 'floz',
  'metric ton': 'tonne',
  'metric tons': 'tonne',
  tsp: 'teaspoon',
  tbsp: 'tablespoon',
  ha: 'hectare',
  acres: 'acre',
  sqm: 'm^2',
  km: 'km',
  kg: 'kg',
};

export function convert({
  value,
  from_unit,
  to_unit,
}: {
  value: number;
  from_unit: string;
  to_unit: string;
}): JsonObject {
  math.createUnit(EXTRA_UNITS, { override: true });
  const [from, to] = [readUnit(from_unit), readUnit(to_unit)];
  if (!math.unit(from).equalBase(math.unit(to))) {
    throw new Error(`${from_unit} and ${to_unit} measure different things.`);
  }
  const exact = math.unit(math.bignumber(value), from).toNumeric(to);
  const converted_value = Number(Number(exact).toPrecision(14));
  const formatted = `${value} ${from_unit} = ${converted_value} ${to_unit}`;
  return { original_value: value, from_unit, to_unit, converted_value, formatted };
}

function readUnit(written: string): string {
  const name = written
    .trim()
    .replaceAll('_', ' ')
    .replace(/^(°|degrees? )/i, '')
    .replace(/(met|lit)re/gi, '$1er')
    .replace(/^(?:square|sq) (.+)|(.+)²$/i, '$1$2^2')
    .replace(/^(?:cubic|cu) (.+)|(.+)³$/i, '$1$2^3')
    .replace(/^(km|mi)2$/, '$1^2')
    .replace(/ per /gi, '/');
  const lower = name.toLowerCase();
  // Case matters in a symbol (mW, MW) and not in a word.
  const spelling = own(TEMPERATURES, lower) ?? own(SPELLINGS, lower) ?? (/[A-Z][a-z]{3}/.test(name) ? lower : name);
  try {
    if (math.unit(spelling).value === null) return spelling;
    throw new Error('it holds a number');
  } catch (error) {
    throw new Error(
      `"${written}" is not a known unit (${getErrorMessage(error)}). Use a symbol such as km, lb or degC.`,
    );
  }
}
