// Checks the imports of src/: no cycle, and no import against the order of the layers.
// Type imports and dynamic imports count like any other. Tests may import anything.
import { globSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** A layer imports only itself and the layers before it. */
const LAYERS = [
  'base',
  'readers',
  'models',
  'sandbox',
  'tools',
  'kernel/journal',
  'kernel/stores',
  'kernel/runtime',
  'kernel/agents',
  'kernel/workflows',
  'kernel/deployment.ts',
  'kernel/api',
  'kernel/cli',
  'kernel/plugin',
  'plugins',
  'app',
  'client',
  'testing',
  'index.ts',
];

/** Plug-ins that can be taken out of the product, and the only files outside them that may import them. */
const REMOVABLE = { 'plugins/memory': ['app/wiring.ts', 'index.ts'] };

/** Plug-ins that use only what a user's plug-in can: this module, and none of the kernel's parts of the host. */
const PUBLIC_ONLY = ['plugins/channels'];
const PUBLIC = 'kernel/plugin/public.ts';
const KERNEL_PART = /\b(?:journal|runtime|deployment)\b/;

const RELATIVE_IMPORT = /\b(?:from|import)[\s(]+'(\.[^']*)'/g;

const within = (folder, file) => file === folder || file.startsWith(`${folder}/`);
const layerOf = (file) => LAYERS.findIndex((layer) => within(layer, file));
const pluginOf = (file) => /^plugins\/[^/]+/.exec(file)?.[0];

function readImports() {
  const files = globSync('**/*.ts', { cwd: root }).filter((file) => !file.endsWith('.test.ts'));
  const known = new Set(files);
  return files
    .sort()
    .flatMap((from) =>
      [...readFileSync(posix.join(root, from), 'utf8').matchAll(RELATIVE_IMPORT)]
        .map(([, path]) => ({ from, to: posix.join(posix.dirname(from), path) }))
        .filter(({ to }) => known.has(to)),
    );
}

function* misplaced(imports) {
  for (const file of new Set(imports.flatMap(({ from, to }) => [from, to]))) {
    if (layerOf(file) < 0) yield `${file} is in no layer. Move it, or add its folder to LAYERS.`;
  }
  for (const { from, to } of imports) {
    if (layerOf(from) >= 0 && layerOf(to) > layerOf(from)) {
      yield `${from} imports ${to}, but ${LAYERS[layerOf(from)]} comes before ${LAYERS[layerOf(to)]}.`;
    }
    const plugin = pluginOf(to);
    if (plugin !== pluginOf(from) && REMOVABLE[plugin]?.includes(from) === false) {
      yield `${from} imports ${to}, but only ${REMOVABLE[plugin].join(' and ')} may import ${plugin}.`;
    }
    if (PUBLIC_ONLY.includes(pluginOf(from)) && plugin !== pluginOf(from) && to !== PUBLIC) {
      yield `${from} imports ${to}, but may use only ${PUBLIC}.`;
    }
  }
}

function* usingKernelParts() {
  const patterns = PUBLIC_ONLY.map((plugin) => `${plugin}/**/*.ts`);
  for (const file of globSync(patterns, { cwd: root })) {
    const code = readFileSync(posix.join(root, file), 'utf8').replaceAll(/^\s*(\/\/|\/?\*).*/gm, '');
    const [part] = KERNEL_PART.exec(code) ?? [];
    if (part) yield `${file} uses \`${part}\`, which is not in the public plug-in interface.`;
  }
}

/** Groups of files that import each other, each cycle as the imports that form it. */
function cycles(imports, groupOf) {
  const crossing = imports.filter(({ from, to }) => groupOf(from) && groupOf(to) && groupOf(from) !== groupOf(to));
  const outgoing = Map.groupBy(crossing, ({ from }) => groupOf(from));
  const found = [];
  const seen = new Set();
  const visit = (group, path) => {
    const start = path.findIndex(({ from }) => groupOf(from) === group);
    if (start >= 0) found.push(path.slice(start));
    if (seen.has(group)) return;
    seen.add(group);
    for (const step of outgoing.get(group) ?? []) visit(groupOf(step.to), [...path, step]);
  };
  for (const group of outgoing.keys()) visit(group, []);
  return found;
}

const root = process.argv[2] ?? 'src';
const imports = readImports();
const problems = new Set([
  ...misplaced(imports),
  ...usingKernelParts(),
  ...cycles(imports, (file) => file).map(
    (cycle) => `Import cycle: ${[cycle[0].from, ...cycle.map(({ to }) => to)].join(' > ')}`,
  ),
  ...cycles(imports, pluginOf).map(
    (cycle) => `Cycle between plug-ins: ${cycle.map(({ from, to }) => `${from} > ${to}`).join(', ')}`,
  ),
]);
for (const problem of problems) console.error(problem);
if (problems.size > 0) process.exitCode = 1;
