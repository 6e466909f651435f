import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const mayNotImport = (layer, others) => ({
  files: [`src/${layer}/**`],
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex: `^(\\.\\./)+(${others.join('|')})/` }] }] },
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
      'max-params': ['error', 5],
      'max-lines': ['error', { max: 250, skipBlankLines: true, skipComments: true }],
      'max-lines-per-function': ['error', { max: 60, skipBlankLines: true, skipComments: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  mayNotImport('api', ['kube', 'storage', 'controller', 'agent', 'cli', 'runtime']),
  mayNotImport('kube', ['api', 'storage', 'controller', 'agent', 'cli']),
  mayNotImport('storage', ['api', 'kube', 'controller', 'agent', 'cli']),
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
