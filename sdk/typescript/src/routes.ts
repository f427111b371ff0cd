/** The types of each route, which the dashboard uses too, and of options that are made from a body. */

import type { paths } from "./openapi.js";

export type Route<Method extends "get" | "post"> = {
  [Path in keyof paths]: paths[Path][Method] extends undefined ? never : Path;
}[keyof paths];

export type Answer<
  Path extends keyof paths,
  Method extends "get" | "post",
> = paths[Path][Method] extends {
  responses: { 200: { content: { "application/json": infer Json } } };
}
  ? Json
  : never;

export type Body<Path extends keyof paths> = paths[Path]["post"] extends {
  requestBody?: { content: { "application/json": infer Json } };
}
  ? Json
  : never;

export type Query<Path extends keyof paths> = paths[Path]["get"] extends {
  parameters: { query?: infer Fields };
}
  ? Fields
  : never;

export type KeyedRoute = {
  [Path in Route<"post">]: "key" extends keyof Body<Path> ? Path : never;
}[Route<"post">];

export type PageItem<Path extends keyof paths> =
  Answer<Path, "get"> extends { items: (infer Item)[] } ? Item : never;

type Camel<Name> = Name extends `${infer Head}_${infer Tail}`
  ? `${Head}${Capitalize<Camel<Tail>>}`
  : Name;

/** A body's fields in camelCase, apart from those that the method takes as arguments. */
export type Options<Json, Arguments extends keyof Json = never> = {
  [Name in keyof Omit<Json, Arguments> as Camel<Name>]: Exclude<Json[Name], null>;
};
