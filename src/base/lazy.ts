/** Makes a value on first use, and only then. It suits an `import()`, whose specifier Node resolves anew each time. */
export function lazily<Value>(make: () => Value): () => Value {
  let made: Value | undefined;
  return () => (made ??= make());
}
