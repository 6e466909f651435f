import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** The folders of src that each one may import from. Only src/main.ts and src/roles.ts put them all together. */
const layers = {
  api: [],
  concurrency: [],
  kube: ['concurrency'],
  storage: ['concurrency'],
  transfer: ['concurrency', 'storage'],
  csi: ['api', 'concurrency', 'storage'],
  binding: ['api', 'kube'],
  runtime: ['api', 'concurrency', 'kube'],
  controller: ['api', 'binding', 'concurrency', 'kube', 'runtime'],
  agent: ['api', 'concurrency', 'csi', 'kube', 'runtime', 'storage', 'transfer'],
  job: ['api', 'binding'],
  cli: ['api', 'binding', 'kube', 'runtime'],
};

const importRules = Object.entries(layers).flatMap(([layer, allowed]) => {
  const forbidden = Object.keys(layers).filter((other) => other !== layer && !allowed.includes(other));
  const message = `src/${layer} may import only from: ${[layer, ...allowed].join(', ')}.`;
  // A folder inside a layer may have the name of another layer, so only a path that climbs up to src counts.
  return [1, 2, 3].map((depth) => {
    const regex = `^(\\.\\./){${depth}}((${forbidden.join('|')})/|(main|roles)\\.ts$)`;
    return {
      files: [`src/${layer}${'/*'.repeat(depth)}.ts`],
      rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
    };
  });
});

export default defineConfig(
  { ignores: ['dist', '.tools', '.lab'] },
  js.configs.recommended,
  tseslint.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { project: ['tsconfig.json', 'test/tsconfig.json'] } },
    rules: { eqeqeq: 'error', 'max-depth': ['error', 3], 'no-undef': 'off' },
  },
  {
    files: ['src/**'],
    extends: [tseslint.configs.strictTypeChecked],
    rules: {
      complexity: ['error', { max: 16, variant: 'modified' }],
      'no-eval': 'error',
      'max-params': ['error', 5],
      'max-lines': ['error', { max: 250, skipBlankLines: true, skipComments: true }],
      'max-lines-per-function': ['error', { max: 60, skipBlankLines: true, skipComments: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  importRules,
  {
    // Tests carry no annotations, so their values are often untyped.
    files: ['test/**', '**/*.js'],
    rules: {
      '@typescript-eslint/no-unsafe-argument': 'off',
      '@typescript-eslint/no-unsafe-assignment': 'off',
      '@typescript-eslint/no-unsafe-call': 'off',
      '@typescript-eslint/no-unsafe-member-access': 'off',
      '@typescript-eslint/no-unsafe-return': 'off',
    },
  },
);
