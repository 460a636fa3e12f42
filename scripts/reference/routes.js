import { routes } from './api.js';
import { code, page, table } from './markdown.js';

const accessOf = ({ open, permission }) => (open ? 'no sign-in' : permission && code(permission));

export const routesPage = () =>
  page(
    'HTTP routes',
    "See [the server](../server.md), and [openapi.json](openapi.json) for each route's fields. A route with no permission here reaches the caller's own data, and [permissions](permissions.md) widen that.",
    table(
      ['Route', 'Client method', 'What it does', 'Needs'],
      routes
        .filter(({ unlisted }) => !unlisted)
        .map((each) => [code(`${each.method} ${each.path}`), code(each.name), each.summary, accessOf(each)]),
    ),
  );
