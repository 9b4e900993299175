// Compile-time checks of our schemas and request bodies against client-node's generated `V1…` models.
import type * as v from "valibot";

/** For `schema satisfies Reads<typeof schema, V1Pod>`: each field must be the model's, and accept the model's type. */
export type Reads<Schema extends v.GenericSchema, Model> = Fits<Mistakes<v.InferInput<Schema>, Model, "read">>;

/** For a create body or a merge patch: each field must be the model's, and have the model's type or be null. */
export type Writes<Body, Model> = Fits<Mistakes<Body, Model, "write">>;

/** Nothing satisfies the second type, so the compiler's error lists the paths of the wrong fields. */
type Fits<Paths> = [Paths] extends [never] ? unknown : { wrongFields: Paths };

type Direction = "read" | "write";

type Mistakes<Ours, Model, D extends Direction, Path extends string = ""> = unknown extends Ours ? never
  : unknown extends Model ? never
  : Compare<NonNullable<Ours>, AsJson<NonNullable<Model>>, D, Path>;

/** The models hold a time as a Date. */
type AsJson<Model> = Model extends Date ? string : Model;

type Compare<Ours, Model, D extends Direction, Path extends string> = [Model] extends [(infer ModelItem)[]]
  ? (Ours extends readonly (infer Item)[] ? Mistakes<Item, ModelItem, D, `${Path}[]`> : Path)
  : [Model] extends [object] ? (Ours extends readonly unknown[] | Scalar ? Path : InFields<Ours, Model, D, Path>)
  : D extends "read" ? ([Model] extends [Ours] ? never : Path)
  : ([Ours] extends [Model] ? never : Path);

type Scalar = string | number | boolean;

/** Maps each key to its mistakes. An index signature that the model lacks, as of a `looseObject`, is passed over. */
type InFields<Ours, Model, D extends Direction, Path extends string> = keyof {
  [
    Key in keyof Ours as Key extends keyof Model
      ? Mistakes<Ours[Key], Model[Key], D, `${Path}.${Key & string}`> & string
      : string extends Key ? never
      : `${Path}.${Key & string}`
  ]: true;
};
