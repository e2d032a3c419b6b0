import { moduleSchema } from '../schema';
import { shapeOf, type Shape } from './shape';

/** The JSON Schema of mdb.yaml, in draft 7, which editors know best. */
export function jsonSchema(): object {
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'mdb-container descriptor',
    ...accepted(shapeOf(moduleSchema)),
    definitions: { variable: { type: 'string', pattern: '\\$\\{.+\\}' } },
  };
}

function property(shape: Shape): object {
  return { description: shape.description, default: shape.default, anyOf: [...forms(shape), { type: 'null' }] };
}

function forms(shape: Shape): object[] {
  if (shape.is === 'list') return [...forms(shape.item), accepted(shape)];
  if (shape.is === 'value') {
    return [shape.json.type].flat().includes('string')
      ? [shape.json]
      : [shape.json, { $ref: '#/definitions/variable' }];
  }
  if (shape.is !== 'section' || !shape.shortForm) return [accepted(shape)];
  const short = shape.keys[shape.shortForm]!;
  return [...(short.is === 'value' ? [{ type: 'string' }] : forms(short)), accepted(shape)];
}

function accepted(shape: Shape): object {
  switch (shape.is) {
    case 'value':
      return shape.json;
    case 'list':
      return { type: 'array', items: { anyOf: forms(shape.item) } };
    case 'map':
      return { type: 'object', additionalProperties: property(shape.item) };
    case 'section': {
      const properties = Object.fromEntries(Object.entries(shape.keys).map(([key, value]) => [key, property(value)]));
      return { type: 'object', properties, additionalProperties: shape.open };
    }
  }
}
