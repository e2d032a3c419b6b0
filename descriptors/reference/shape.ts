import { z } from 'zod';
import { presentations, shortForms, type Presentation } from '../values';

/** What a schema accepts, without zod's wrappers. */
export type Shape = { description?: string; default?: unknown } & (
  | ({ is: 'value' } & Presentation)
  | { is: 'list' | 'map'; item: Shape }
  | { is: 'section'; keys: Record<string, Shape>; open: boolean; shortForm?: string }
);

export function shapeOf(schema: z.core.$ZodType): Shape {
  const description = z.globalRegistry.get(schema)?.description;
  return { ...bareShapeOf(schema), ...(description ? { description } : {}) };
}

function bareShapeOf(schema: z.core.$ZodType): Shape {
  const presentation = presentations.get(schema);
  if (presentation) return { is: 'value', ...presentation };
  if (schema instanceof z.ZodOptional) return shapeOf(schema.def.innerType);
  if (schema instanceof z.ZodPrefault) {
    const { innerType, defaultValue } = schema.def;
    return { ...shapeOf(innerType), ...(typeof defaultValue === 'object' ? {} : { default: defaultValue }) };
  }
  if (schema instanceof z.ZodPipe) {
    const shape = shapeOf(schema.def.out);
    return shape.is === 'section' ? { ...shape, shortForm: shortForms.get(schema)?.key } : shape;
  }
  if (schema instanceof z.ZodArray) return { is: 'list', item: shapeOf(schema.element) };
  if (schema instanceof z.ZodRecord) return { is: 'map', item: shapeOf(schema.valueType) };
  if (schema instanceof z.ZodObject) {
    const keys = Object.entries<z.core.$ZodType>(schema.shape).map(([key, value]) => [key, shapeOf(value)] as const);
    return { is: 'section', keys: Object.fromEntries(keys), open: !(schema.def.catchall instanceof z.ZodNever) };
  }
  return { is: 'value', label: 'text or a map', json: { type: ['string', 'object'] } };
}
