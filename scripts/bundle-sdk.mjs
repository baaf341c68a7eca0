// Temporal's SDK finds five things by their paths, which bundling changes. A new version of it may find more.
import assert from 'node:assert';
import { cp, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

const inSdk = createRequire(createRequire(import.meta.url).resolve('@temporalio/worker')).resolve;

/** The SDK looks for it under this name, beside the chunk that starts it. */
export const WORKFLOW_THREAD = {
  name: 'workflow-worker-thread',
  source: inSdk('./workflow/workflow-worker-thread.js'),
};

/** `source-map` reads it from beside its chunk. */
export function copySdkFiles(chunks) {
  return cp(inSdk('source-map/lib/mappings.wasm'), `${chunks}/mappings.wasm`);
}

export function sdkPlugin(failureConverter) {
  const bundler = inSdk('./workflow/bundler.js');
  const converterLoader = inSdk('@temporalio/common/lib/internal-non-workflow/data-converter-helpers.js');
  const nativeLoader = inSdk('@temporalio/core-bridge');
  return {
    name: 'temporal-sdk',
    setup({ onResolve, onLoad }) {
      // The native core stays in its package, with the module that finds it.
      onResolve({ filter: /^\.\/common$/ }, ({ importer }) =>
        importer === nativeLoader ? { path: '@temporalio/core-bridge/common.js', external: true } : undefined,
      );
      // The workflows are bundled already, so webpack and its loaders stay out.
      onLoad({ filter: /bundler\.js$/ }, ({ path }) =>
        path === bundler ? { contents: 'exports.defaultWorkflowInterceptorModules = [];' } : undefined,
      );
      // Perdure has one converter. Loaded by its path, it would bring a second copy of the SDK's common package.
      onLoad({ filter: /data-converter-helpers\.js$/ }, async ({ path }) => {
        if (path !== converterLoader) return undefined;
        const source = await readFile(path, 'utf8');
        assert.ok(source.includes('require(path)'), `${path} no longer loads converters in the way that is expected.`);
        return { contents: source.replace('require(path)', () => `require(${JSON.stringify(failureConverter)})`) };
      });
    },
  };
}
