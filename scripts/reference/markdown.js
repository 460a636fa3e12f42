const row = (cells) => `| ${cells.map((cell = '') => cell.replaceAll('|', '\\|')).join(' | ')} |`;

export const table = (heads, rows) => [heads, heads.map(() => '---'), ...rows].map(row).join('\n');

export const page = (title, ...parts) =>
  `${[`# ${title}`, '<!-- Written by `npm run reference`. Change the source, and not this page. -->', ...parts].join('\n\n')}\n`;

export const code = (text) => (text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``);
