import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** The folders of container/, from the top. Each may import from its own row and the rows below, and from none above. */
const LAYERS = [['tools'], ['app'], ['engine'], ['components'], ['transactions'], ['store'], ['transport'], ['util']];

/** The files at the top of container/ that put the layers together. Only the top row may import them. */
const ENTRY_FILES = ['index', 'deploy', 'monitoring'];

const DIALECT_IMPORT = {
  regex: '(\\.\\.|store)/(postgres|mysql|sqlite)/',
  message: 'Only store/open.ts chooses a dialect. Use the Database and Dialect interfaces.',
};

function forbidImports(files, folders) {
  const upward = {
    regex: `^(\\.\\./)+(${folders.join('|')})(/|$)`,
    message: 'Imports run down the layers, never up.',
  };
  return { files, rules: { 'no-restricted-imports': ['error', { patterns: [upward, DIALECT_IMPORT] }] } };
}

const layering = [
  {
    files: ['container/**/*.ts'],
    rules: { 'no-restricted-imports': ['error', { patterns: [DIALECT_IMPORT] }] },
  },
  ...LAYERS.slice(1).map((row, above) =>
    forbidImports(
      row.map((folder) => `container/${folder}/**/*.ts`),
      [...ENTRY_FILES, ...LAYERS.slice(0, above + 1).flat()],
    ),
  ),
  forbidImports(['descriptors/**/*.ts'], ['container']),
  forbidImports(['beans/**/*.ts'], ['container', 'descriptors']),
];

export default defineConfig(
  { ignores: ['dist', 'coverage', 'container/tools/console/page/public'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['{beans,container,descriptors}/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      // `require` loads a feature when it is first used: jest's sandbox has no `import()`.
      '@typescript-eslint/no-require-imports': 'off',
      '@typescript-eslint/no-misused-promises': 'error',
    },
  },
  layering,
  { files: ['**/*.{cjs,js}'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  { files: ['test/**', 'examples/**'], languageOptions: { globals: globals.jest } },
);
