// What users' plug-ins add to the types of a config and of its harness.
import type * as z from 'zod';
import type { Declaration, NoKeys, Setup, Wired } from '../../kernel/plugin/plugin.ts';
import type { DeclarationOf } from '../../tools/config/types.ts';

export type AnyPlugin = Declaration & { isPlugin: true; configure(setup: Setup<NoKeys, NoKeys>): Promise<Wired> };

/** A string is the path of a module, and adds nothing to the types. */
export type Plugins = readonly (AnyPlugin | string)[];

export type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;

type KeysOf<Each, At extends keyof Declaration> = Each extends Declaration
  ? NonNullable<Each[At]> extends infer Keys extends z.ZodRawShape
    ? [keyof Keys] extends [never]
      ? never
      : string extends keyof Keys
        ? never
        : z.input<z.ZodObject<Keys>>
    : never
  : never;

/** The plug-ins' keys at one place, as a user writes them. */
export type AddedKeys<P extends Plugins, At extends 'config' | 'taskKeys'> = Intersection<KeysOf<P[number], At>>;

type ApiOf<Each> = Each extends { configure(...given: never): Promise<Wired<never, infer Api>> } ? Api : never;

/** The members that the plug-ins add to the harness. */
export type AddedApi<P extends Plugins> = Intersection<ApiOf<P[number]>>;

type RunsOf<Kinds> = {
  [Key in keyof Kinds as string extends Key ? never : Key]: Kinds[Key] extends { schema: infer Schema }
    ? Record<Key, z.input<Schema>>
    : never;
};
type KindsOf<Each> = Each extends { toolKinds?: infer Kinds } ? RunsOf<Kinds>[keyof RunsOf<Kinds>] : never;

/** The declarations of tools of the plug-ins' kinds. */
export type AddedTools<P extends Plugins> = [KindsOf<P[number]>] extends [never]
  ? never
  : DeclarationOf<KindsOf<P[number]>>;
