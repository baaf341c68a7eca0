import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import release from '@jitl/quickjs-wasmfile-release-sync';
import { newQuickJSWASMModuleFromVariant, newVariant } from 'quickjs-emscripten-core';
import type { JsonObject } from '../../../../src/common/json.js';
import { head, MEGABYTE, type ResultLimits, sizeCheck } from '../limits.js';

/** QuickJS's JS_EVAL_FLAG_ASYNC: a script may await, and gives a promise of `{ value }`. */
const ALLOW_AWAIT = 1 << 7;

/** Node's types leave it to the DOM's. */
declare const WebAssembly: { Module: new (bytes: Uint8Array) => never };

const wasm = readFileSync(createRequire(import.meta.url).resolve('@jitl/quickjs-wasmfile-release-sync/wasm'));
/** Compiled once, since that takes longer than most scripts. */
const variant = newVariant(release as never, { wasmModule: new WebAssembly.Module(wasm) });

/** Runs inside QuickJS. It sets up the console, and gives back a function that reports how a script ended. */
const HARNESS = `(send) => {
  // Text leaves QuickJS as a C string, which would end at its first NUL.
  const { stringify } = JSON;
  const emit = (channel, text) => send(channel, stringify(text ?? 'undefined'));
  const plain = (_, value) =>
    typeof value === 'bigint' ? String(value) : value instanceof Map || value instanceof Set ? [...value] : value;
  const show = (value) => {
    if (typeof value !== 'object' || value instanceof Error || value instanceof RegExp) return String(value);
    try { return JSON.stringify(value, plain); } catch { return String(value); }
  };
  const printer = (channel) => (...values) => emit(channel, values.map(show).join(' ') + '\\n');
  const [log, error] = [printer('stdout'), printer('stderr')];
  globalThis.console = { log, info: log, debug: log, table: log, error, warn: error };
  return async (script) => {
    try {
      const value = await (await script).value;
      if (value !== undefined) emit('result', show(value));
      emit('ended', '');
    } catch (thrown) {
      emit('error', thrown instanceof Error ? thrown + '\\n' + thrown.stack : show(thrown));
    }
  };
}`;

/** Each script has a WebAssembly instance of its own, which is collected whole, so no handle is freed. */
export async function runJavaScript({ code, limits }: { code: string; limits: ResultLimits }): Promise<JsonObject> {
  const partChars = Math.floor(limits.resultChars / 3);
  const quickjs = await newQuickJSWASMModuleFromVariant(variant);
  const runtime = quickjs.newRuntime({ maxStackSizeBytes: MEGABYTE / 4 });
  const vm = runtime.newContext();
  const channels = new Map<string, string>();
  const emit = vm.newFunction('emit', (name, text) => {
    const channel = vm.getString(name);
    const sofar = channels.get(channel) ?? '';
    if (sofar.length <= Math.min(partChars, limits.maxBytes))
      channels.set(channel, sofar + Buffer.from(JSON.parse(vm.getString(text))).toString());
  });
  const report = vm.callFunction(vm.evalCode(HARNESS).unwrap(), vm.undefined, emit).unwrap();
  let script = vm.evalCode(code, 'code.js', ALLOW_AWAIT);
  if (script.error && vm.dump(script.error).message === 'return not in a function') {
    script = vm.evalCode(`(async () => {${code}\n})()`, 'code.js', ALLOW_AWAIT);
  }
  if (script.error) {
    const { name, message, lineNumber } = vm.dump(script.error);
    throw new Error(`${name}: ${message} (line ${lineNumber})`);
  }
  vm.callFunction(report, vm.undefined, script.value).unwrap();
  runtime.executePendingJobs().unwrap();

  const read = (channel: string): string => {
    const text = channels.get(channel) ?? '';
    return text.length > partChars ? `${head(text, partChars)}\n[Cut: there was more.]` : text;
  };
  const [stdout, stderr] = [read('stdout'), read('stderr')];
  if (!channels.has('ended')) {
    const cause = read('error').trim() || 'It waits for a promise that never settles.';
    throw new Error(`${cause}${stdout || stderr ? `\nIt printed:\n${stdout}${stderr}` : ''}`);
  }
  const outcome = { stdout, stderr, exitCode: 0, ...(channels.has('result') ? { result: read('result') } : {}) };
  sizeCheck(limits, 'Print less')(outcome);
  return outcome;
}
