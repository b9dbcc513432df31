/** A call's arguments as labelled fields, by the tool's JSON Schema. */

import type { Schema } from "../api";
import { labelsOf } from "../cards/Value";
import type { Words } from "../words";

export interface Field {
  key: string;
  label: string;
  kind: "text" | "integer" | "number" | "choice" | "lines" | "json";
  required: boolean;
  nullable: boolean;
  schema: Schema;
  choices: unknown[];
  /** Undefined if the model left it out. */
  value: unknown;
  /** What the tool will get: that, or else its default. */
  effective: unknown;
}

export function fieldsOf(args: Record<string, unknown>, parameters: Schema = {}, t: Words): Field[] {
  const [given, declared] = [
    new Map(Object.entries(args)),
    new Map(Object.entries(parameters.properties ?? {})),
  ];
  return [...new Set([...declared.keys(), ...given.keys()])].map((key) => {
    const own = declared.get(key) ?? {};
    const schema = resolved(own, parameters);
    const value = given.get(key);
    const nullable = [own, ...(own.anyOf ?? [])].flatMap(({ type }) => type).includes("null");
    // A tool reads null as the default, unless the field's type allows null.
    const effective = value === null && nullable ? null : (value ?? schema.default);
    const choices = schema.enum ?? ((schema.type ?? typeof value) === "boolean" ? [true, false] : []);
    const kind = choices.length ? "choice" : kindOf(schema, effective);
    const required = parameters.required?.includes(key) ?? !declared.has(key);
    return {
      key,
      label: own.title ?? labelsOf([key], t)[0] ?? key,
      kind,
      required,
      nullable,
      schema,
      choices,
      value,
      effective,
    };
  });
}

/**
 * What a field that was cleared is sent as. Undefined leaves it out, which is the last resort:
 * a tool that changes something takes that to mean "keep the old value".
 */
export function emptied({ kind, schema, nullable }: Field): unknown {
  if (nullable && (schema.default ?? null) !== null) return null;
  if (kind === "text" && !(schema.format || schema.pattern || schema.minLength)) return "";
  if (schema.type === "array" && !schema.minItems) return [];
  return nullable ? null : undefined;
}

function kindOf(schema: Schema, value: unknown): Field["kind"] {
  const type = schema.type ?? typeof value;
  if (type === "string") return "text";
  if (type === "integer" || type === "number") return type;
  const items = value ?? [];
  const oneLineEach =
    Array.isArray(items) && items.every((item) => typeof item === "string" && /^.+$/.test(item));
  return schema.items?.type === "string" && oneLineEach ? "lines" : "json";
}

/** Sees through a reference, and through "this or null". */
function resolved(schema: Schema, root: Schema): Schema {
  const [only, ...others] = schema.anyOf?.filter(({ type }) => type !== "null") ?? [];
  const inner = only && !others.length ? { ...only, ...schema } : schema;
  return { ...root.$defs?.[inner.$ref?.split("/").at(-1) ?? ""], ...inner };
}
