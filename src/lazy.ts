/** Loads on first use, and only then: Node resolves the specifier of an `import()` anew each time. */
export function lazily<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () => (loading ??= load());
}
