import { basename } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { MAX_DEPTH } from '../../layer';
import { unreadable } from '../../problems';
import { unescape } from '../expressions';

/** A file of properties, or one of the documents in it. */
export interface PropertySet {
  file: string;
  module: string;
  /** Whether Spring Boot reads it without being told to. */
  isApplication: boolean;
  /** The profiles under which it applies. With none, it always does. */
  profiles: string[];
  /** By `relaxed(key)`. */
  values: Map<string, string>;
}

export const PROPERTY_FILES = /\.properties$|^application(-.+)?\.ya?ml$/;

/** Spring Boot takes `pub-sub-domain` and `pubSubDomain` for one key. */
export function relaxed(key: string): string {
  return key.toLowerCase().replace(/[-_]/g, '');
}

export function propertySetsOf(file: string, module: string, text: string): PropertySet[] {
  const [isApplication, ofFile] = /^application(?:-(.+))?\.\w+$/.exec(basename(file)) ?? [];
  const documents = file.endsWith('.properties') ? text.split(/^[#!]---\s*$/m).map(properties) : yaml(file, text);
  return documents.map((entries) => {
    const values = new Map(entries.map(([key, value]) => [relaxed(key), value]));
    const profiles = values.get('spring.config.activate.onprofile') ?? values.get('spring.profiles') ?? ofFile;
    return {
      file,
      module,
      isApplication: Boolean(isApplication),
      profiles: profiles?.trim().split(/\s*,\s*/) ?? [],
      values,
    };
  });
}

function properties(text: string): [string, string][] {
  const lines = text
    .replace(/\r\n?/g, '\n')
    .replace(/^[ \t]*[#!].*/gm, '')
    .replace(/\\\\|\\\n[ \t]*/g, (escape) => (escape === '\\\\' ? escape : ''));
  return Array.from(lines.matchAll(/^[ \t]*((?:[^\s=:\\]|\\.)+)[ \t]*[=:]?[ \t]*(.*)/gm), ([, key, value]) => [
    unescape(key!),
    unescape(value!),
  ]);
}

function yaml(file: string, text: string): [string, string][][] {
  const flatten = (value: unknown, keys: string[], depth: number): [string, string][] => {
    if (depth > MAX_DEPTH) throw new Error(`keys nest over ${MAX_DEPTH} deep`);
    if (Array.isArray(value)) {
      const items = value.flatMap((item, at) =>
        flatten(item, [...keys.slice(0, -1), `${keys.at(-1)}[${at}]`], depth + 1),
      );
      return [[keys.join('.'), value.join()], ...items];
    }
    if (typeof value !== 'object' || value === null) return [[keys.join('.'), String(value ?? '')]];
    return Object.entries(value).flatMap(([key, item]) => flatten(item, [...keys, key], depth + 1));
  };
  try {
    return parseAllDocuments(text, { schema: 'failsafe', merge: true, uniqueKeys: false }).map((document) => {
      // Maven fills in values such as @project.version@, which are not YAML until it has.
      const mistake = document.errors.find(({ code }) => code !== 'BAD_SCALAR_START');
      if (mistake) throw new Error(`line ${mistake.linePos?.[0].line} is not valid YAML`);
      return flatten(document.toJS(), [], 0);
    });
  } catch (error) {
    throw unreadable({ file }, `the file is left out, since ${(error as Error).message}`, 'correct it');
  }
}
