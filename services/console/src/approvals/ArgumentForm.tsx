import { type KeyboardEvent, useEffect, useId, useRef } from "react";
import { isRounded, parseJson } from "../format";
import { named, useWords, type Words } from "../words";
import { emptied, type Field } from "./fields";

interface Props {
  fields: Field[];
  /** The text of each field that was touched. */
  typed: Map<string, string>;
  /** The field that the tool has refused. */
  faulty?: string;
  onType: (typed: Map<string, string>) => void;
  /** Without `args` if nothing was changed. */
  onSubmit: (args?: Record<string, unknown>) => void;
  onCancel: () => void;
}

export function ArgumentForm({ fields, typed, faulty, onType, onSubmit, onCancel }: Props) {
  const t = useWords();
  const form = useRef<HTMLFormElement>(null);
  const first = Math.max(
    0,
    fields.findIndex(({ key }) => key === faulty),
  );
  useEffect(
    () => form.current?.querySelectorAll<HTMLElement>("input, textarea, select")[first]?.focus(),
    [first],
  );

  const textOf = (field: Field) => typed.get(field.key) ?? written(field);
  const isChanged = (field: Field) => textOf(field) !== written(field);
  // Any other field goes back exactly as it came.
  const current = (field: Field) =>
    isChanged(field) ? read(field, textOf(field), t) : { value: field.value };

  return (
    <form
      ref={form}
      className="arguments"
      onSubmit={(event) => {
        event.preventDefault();
        const entries = fields.map((field) => [field.key, current(field).value]);
        const args = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
        onSubmit(fields.some(isChanged) ? args : undefined);
      }}
      // In Safari, the Enter that picks a Chinese word would submit the form.
      onKeyDown={(event: KeyboardEvent) =>
        event.key === "Enter" && event.keyCode === 229 && event.preventDefault()
      }
    >
      {fields.map((field) => (
        <Input
          key={field.key}
          field={field}
          text={textOf(field)}
          problem={current(field).problem}
          onChange={(text) => onType(new Map(typed).set(field.key, text))}
        />
      ))}
      <div className="row choices">
        <button type="submit" className="button primary">
          {t.approveEdited}
        </button>
        <button type="button" className="button" onClick={onCancel}>
          {t.cancel}
        </button>
      </div>
    </form>
  );
}

function Input({
  field,
  text,
  problem,
  onChange,
}: {
  field: Field;
  text: string;
  problem?: string;
  onChange: (text: string) => void;
}) {
  const t = useWords();
  const id = useId();
  const { kind, schema } = field;
  const hint = schema.description && named(t.descriptions, schema.description, schema.description);
  const canBeEmpty = emptied(field) !== undefined || (schema.default ?? null) === null;
  const shared = {
    id,
    value: text,
    // Leaving out a field that has a default would bring the default back.
    required: written(field) !== "" && (field.required || !canBeEmpty),
    "aria-invalid": Boolean(problem),
    "aria-describedby": `${id}-note`,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
    ref: (element: HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | null) =>
      element?.setCustomValidity(problem ?? ""),
  };
  const long =
    kind === "json" ||
    kind === "lines" ||
    (kind === "text" && (/\n|.{80}/.test(written(field)) || (schema.maxLength ?? 0) > 500));
  return (
    <div className="field">
      <label htmlFor={id}>
        {field.label} {!field.required && canBeEmpty && <small>{t.optional}</small>}
      </label>
      {kind === "choice" ? (
        <select {...shared}>
          {(written(field) === "" || !shared.required) && <option value="">—</option>}
          {field.choices.map((choice) => (
            <option key={JSON.stringify(choice)} value={JSON.stringify(choice)}>
              {typeof choice === "boolean" ? (choice ? t.yes : t.no) : String(choice)}
            </option>
          ))}
        </select>
      ) : long ? (
        <textarea
          {...shared}
          className={kind}
          rows={Math.min(10, text.split("\n").length + 1)}
          maxLength={schema.maxLength}
        />
      ) : kind === "text" ? (
        <input {...shared} maxLength={schema.maxLength} />
      ) : (
        <input
          {...shared}
          type="number"
          step={kind === "integer" ? 1 : "any"}
          min={schema.minimum}
          max={schema.maximum}
        />
      )}
      <small id={`${id}-note`} className={problem ? "problem" : undefined}>
        {problem ?? [hint, kind === "lines" && t.onePerLine].filter(Boolean).join(" ")}
      </small>
    </div>
  );
}

function written({ kind, effective: value }: Field): string {
  if (value === undefined || value === null) return "";
  if (kind === "lines") return (value as string[]).join("\n");
  return kind === "json" || kind === "choice" ? JSON.stringify(value, null, 2) : String(value);
}

function read(field: Field, text: string, t: Words): { value?: unknown; problem?: string } {
  if (text === "") return { value: emptied(field) };
  if (field.kind === "text") return { value: text };
  if (field.kind === "lines") return { value: text.split("\n").filter(Boolean) };
  if (field.kind === "integer" || field.kind === "number")
    return isRounded(Number(text), text) ? { problem: t.badNumber } : { value: Number(text) };
  const { value, exact } = parseJson(text);
  if (!exact) return { problem: t.badNumber };
  return value === text ? { problem: t.badJson } : { value };
}
