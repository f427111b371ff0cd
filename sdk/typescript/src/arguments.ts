/** Checks of what a caller passes. Without a type checker, a mistake would otherwise be ignored. */

import { TeamwakeError } from "./errors.js";

export function invalid(cause: string): TeamwakeError {
  return new TeamwakeError("invalid_argument", cause);
}

/** For options that the SDK reads itself. */
export function only<Given extends object>(options: Given, ...known: (keyof Given)[]): Given {
  const unknown = Object.keys(asObject(options)).find(
    (name) => !known.includes(name as keyof Given),
  );
  if (unknown !== undefined) {
    throw invalid(`there is no option \`${unknown}\`; there are: ${known.join(", ")}`);
  }
  return options;
}

/** For options that the server reads, and checks: the same under the names that it has for them. */
export function fields(options: object): object {
  const snake = (name: string): string => name.replace(/[A-Z]/g, (up) => `_${up.toLowerCase()}`);
  return Object.fromEntries(
    Object.entries(asObject(options)).map(([name, value]) => [snake(name), value]),
  );
}

function asObject(options: unknown): object {
  if (typeof options !== "object" || options === null) {
    throw invalid(`the options must be an object, and not of the type ${typeof options}`);
  }
  return options;
}

/** JSON would have null for a number that is not finite, and for a budget that means no bound. */
export function encode(value: unknown): string {
  return JSON.stringify(value, (name, field: unknown) => {
    if (typeof field === "number" && !Number.isFinite(field)) {
      throw invalid(`\`${name}\` must be a finite number, and is ${field}`);
    }
    // The server refuses half of an emoji, which `slice` can leave.
    return typeof field === "string" ? field.toWellFormed() : field;
  });
}

/** Puts values in the places of a route's `{names}`. */
export function fill(route: string, values: readonly string[]): string {
  for (const value of values) {
    if (typeof value !== "string" || value === "") throw invalid(`"${value}" is no id or name`);
  }
  let next = 0;
  return route.replace(/\{\w+\}/g, () => encodeURIComponent(values[next++] ?? ""));
}
