import { z } from 'zod';
import { MdbError } from '../../beans/errors';
import { listOf, quote } from '../../descriptors/problems';
import { nearest } from '../../descriptors/suggest';

/** For an option whose value is checked where it is used. */
export const anyValue: z.ZodType = z.unknown();
export const trueOrFalse: z.ZodType = z.boolean('give true or false');

/** A schema for each option. The schema's error is the remedy. */
export type OptionRules<Options> = Record<keyof Options, z.ZodType>;

/** `taker` names the call in the error. */
export type OptionCheck = (taker: string, given: unknown) => void;

/** Makes the check that refuses whatever a call would otherwise drop. Every option may be left out. */
export function optionCheck<Options>(rules: OptionRules<Options>, code: string = 'MDB_BAD_ARGUMENT'): OptionCheck {
  const schema = z.strictObject(rules as z.ZodRawShape).partial();
  const known = Object.keys(rules);
  const choices = known.length > 0 ? `its options are ${listOf(known, 'and')}` : 'it takes none';

  const explain = (taker: string, given: unknown, issue: z.core.$ZodIssue): string => {
    if (issue.code === 'unrecognized_keys') {
      const meant = nearest(issue.keys[0]!, known);
      return `${taker} has no option ${quote(issue.keys[0])}; ${meant ? `did you mean ${meant}?` : choices}`;
    }
    const [name] = issue.path as string[];
    if (name === undefined) return `${taker} was given ${quote(given)} in place of an object of options; ${choices}`;
    return `${taker} was given ${quote((given as Record<string, unknown>)[name])} as ${name}; ${issue.message}`;
  };
  return (taker, given) => {
    const issue = given === undefined ? undefined : schema.safeParse(given).error?.issues[0];
    if (issue) throw new MdbError(code, explain(taker, given, issue));
  };
}

export const refuseOptions: OptionCheck = optionCheck({});
