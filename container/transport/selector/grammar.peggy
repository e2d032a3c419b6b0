// The message selectors of Jakarta Messaging 3.8.1. `npm run build` turns this into parser.generated.ts.
// The actions build the tree of syntax.ts. No alternative parses a bracket twice, so parsing takes linear time.

{
  let depth = 0;

  const node = (kind, fields) => ({ kind, at: offset(), ...fields });
  const logic = (kind, head, tail) => (tail.length ? node(kind, { operands: [head, ...tail] }) : head);
  const arithmetic = (first, steps) => (steps.length ? node('arithmetic', { first, steps }) : first);
  const long = (value) => {
    if (BigInt.asIntN(64, value) !== value) error('this number is beyond the range of a long; write it with a decimal point');
    return value;
  };
  // As in Java, hexadecimal and octal literals may spell out the sign bit.
  const bits = (value) => long(value < 2n ** 64n ? BigInt.asIntN(64, value) : value);
  const double = (value) => (Number.isFinite(value) ? value : error('this number is too large'));
}

Selector = _ @(@Or _)?

Or = head:And tail:(_ OR _ @And)* { return logic('or', head, tail); }

And = head:Not tail:(_ AND _ @Not)* { return logic('and', head, tail); }

Not
  = NOT _ Deeper operand:Not { depth--; return node('not', { operand }); }
  / Predicate

Predicate = subject:Sum test:(_ @Test)? { return test ? { ...test, subject, at: offset() } : subject; }

Test
  = operator:Comparator _ other:Sum { return { kind: 'comparison', operator, other }; }
  / IS _ not:(NOT _)? NULL { return { kind: 'null', negated: !!not }; }
  / not:(NOT _)? test:(Between / In / Like) { return { ...test, negated: !!not }; }

Between = BETWEEN _ low:Sum _ AND _ high:Sum { return { kind: 'between', low, high }; }

In = IN _ "(" _ values:Text|1.., _ "," _| _ ")" { return { kind: 'in', values }; }

Like = LIKE _ pattern:Text escape:(_ ESCAPE _ @Text)? { return { kind: 'like', pattern, escape }; }

Sum = first:Product steps:(_ @("+" / "-") _ @Product)* { return arithmetic(first, steps); }

Product = first:Unary steps:(_ @("*" / "/") _ @Unary)* { return arithmetic(first, steps); }

Unary
  = value:(Number / Text / Boolean) { return node('literal', { value }); }
  / name:Identifier { return node('identifier', { name }); }
  / operator:Sign _ Deeper operand:Unary { depth--; return node('sign', { operator, operand }); }
  / "(" _ Deeper inner:Or _ ")" { depth--; return inner; }

Deeper = "" { if (++depth > options.maxDepth) error(`it is nested more than ${options.maxDepth} deep`); }

Comparator "a comparison" = "<>" / "<=" / ">=" / "=" / "<" / ">"

Sign "a number" = [+-]

Number "a number"
  = "0x"i digits:$[0-9a-f]i+ "L"i? { return bits(BigInt(`0x${digits}`)); }
  / digits:$("-"? (Decimal / [0-9]+)) "F"i { return double(Math.fround(Number(digits))); }
  / digits:$("-"? (Decimal / [0-9]+ &"D"i)) "D"i? { return double(Number(digits)); }
  / "0" digits:$[0-7]+ "L"i? { return bits(BigInt(`0o${digits}`)); }
  // The sign is read here because the smallest long has no positive counterpart.
  / digits:$("-"? [1-9] [0-9]* / "0") "L"i? { return long(BigInt(digits)); }

Decimal = ([0-9]+ "." [0-9]* / "." [0-9]+) Exponent? / [0-9]+ Exponent

Exponent = "E"i [+-]? [0-9]+

Text "text in single quotes"
  = "'" characters:$("''" / [^'])* closed:"'"? {
      return closed ? characters.replaceAll("''", "'") : error('this quote is never closed');
    }

Boolean = TRUE { return true; } / FALSE { return false; }

Identifier "a property name" = !Keyword @$([\p{L}\p{Nl}\p{Sc}\p{Pc}]u NamePart*)

NamePart = [\p{L}\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mn}\p{Mc}]u

Keyword = AND / BETWEEN / ESCAPE / FALSE / IN / IS / LIKE / NOT / NULL / OR / TRUE

AND "AND" = "AND"i !NamePart
BETWEEN "BETWEEN" = "BETWEEN"i !NamePart
ESCAPE "ESCAPE" = "ESCAPE"i !NamePart
FALSE "FALSE" = "FALSE"i !NamePart
IN "IN" = "IN"i !NamePart
IS "IS" = "IS"i !NamePart
LIKE "LIKE" = "LIKE"i !NamePart
NOT "NOT" = "NOT"i !NamePart
NULL "NULL" = "NULL"i !NamePart
OR "OR" = "OR"i !NamePart
TRUE "TRUE" = "TRUE"i !NamePart

_ "a space" = [ \t\f\r\n]*
