import { expect, test } from 'vitest';
import { getLimits } from '../../../../../activities/tools/builtins/limits.js';
import { calculate, convert } from '../../../../../activities/tools/builtins/maths/mathjs-jobs.js';
import { bench } from './support.js';

test.each([
  ['2^10', 1024],
  ['0.1 + 0.2', 0.3],
  ['1 / 3 * 3', 1],
  ['123456789 * 987654321', '121932631112635269'],
  ['2 ** 3 × ln(e)', 8],
  ['15% * 80', 12],
  ['sin(30 deg)', 0.5],
  ['sin(pi)', 0],
  ['10^-120', 1e-120],
  ['sqrt(-4)', '2i'],
  ['x = 3; x! + 1', 7],
  ['1e-20 > 0', true],
  ['10^400', '1e+400'],
])('%s is %s', (expression, result) => {
  expect(calculate({ expression, limits: getLimits({}) })).toEqual({ result });
});

test.each([
  ['1 / 0', /not a finite number/],
  ['tan(pi / 2)', /not a finite number/],
  ['process.env', /Undefined symbol process/],
  ['evaluate("1")', /not available/],
  ['2 +', /Unexpected end/],
])('%s is refused', (expression, message) => {
  expect(() => calculate({ expression, limits: getLimits({}) })).toThrow(message);
});

test('an expression changes nothing for the next', () => {
  const work = (expression: string) => calculate({ expression, limits: getLimits({}) }).result;
  const before = [work('2^70 + pi'), work('2 N * 3 m')];
  for (const expression of ['config({precision: 3}); 1', 'pi = 3', '1 lbf * 1 ft']) work(expression);
  expect([work('2^70 + pi'), work('2 N * 3 m')]).toEqual(before);
});

test.each([
  [100, 'C', 'fahrenheit', 212],
  [-40, '°F', 'Celsius', -40],
  [1, 'miles', 'kilometres', 1.609344],
  [1, 'square_feet', 'm²', 0.09290304],
  [60, 'mph', 'km/h', 96.56064],
  [2, 'pounds', 'kg', 0.90718474],
  [1, 'MW', 'mW', 1e9],
  [1, 'knot', 'km/h', 1.852],
  [1, 'gallon', 'liters', 3.785411784],
  [1, 'acre', 'sq m', 4046.8564224],
  [1, 'cup', 'ml', 236.5882365],
])('%s %s in %s is %s', (value, from_unit, to_unit, converted_value) => {
  expect(convert({ value, from_unit, to_unit })).toMatchObject({ converted_value });
});

test('the calculator and conversions work as tools, and refuse nonsense', async () => {
  const { call, fail } = bench();
  expect(await call('calculator', { expression: '6 * 7' })).toEqual({ result: 42 });
  expect((await fail('conversion', { value: 1, from_unit: 'kg', to_unit: 'm' })).message).toContain('different things');
  expect(() => convert({ value: 1, from_unit: 'blorp', to_unit: 'm' })).toThrow('"blorp" is not a known unit');
});

test('statistics are those of a sample', async () => {
  const { call } = bench();
  expect((await call('statistics', { data: [10, 2, 2, 6] })).statistics).toEqual({
    ...{ count: 4, sum: 20, mean: 5, median: 4, mode: 2, min: 2, max: 10 },
    ...{ variance: 44 / 3, std_dev: Math.sqrt(44 / 3) },
  });
  const some = await call('statistics', { data: [1e16, 1, -1e16], calculations: ['sum', 'median', 'mode'] });
  expect(some.statistics).toEqual({ sum: 1, median: 1, mode: null });
});

test('geometry measures a shape, or says what it lacks', async () => {
  const { call, fail } = bench();
  const triangle = (side_c: number) => ({ shape: 'triangle', dimensions: { side_a: 3, side_b: 4, side_c } });
  expect(await call('geometry', triangle(5))).toEqual({ shape: 'triangle', area: 6, perimeter: 12 });
  expect((await fail('geometry', triangle(9))).message).toContain('No triangle');
  expect((await call('geometry', { shape: 'distance_2d', dimensions: { x1: -3, y1: 0, x2: 0, y2: 4 } })).distance).toBe(
    5,
  );
  expect((await fail('geometry', { shape: 'cylinder', dimensions: { radius: 1 } })).message).toContain(
    'radius and height',
  );
});
