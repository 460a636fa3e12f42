import {
  Activity,
  Brain,
  Coins,
  FlaskConical,
  Gauge,
  Inbox,
  Languages,
  LogOut,
  MessagesSquare,
  ScrollText,
  ShieldCheck,
  SunMoon,
  Users,
  Wrench,
} from 'lucide-react';
import { Suspense } from 'react';
import { createRoot } from 'react-dom/client';
import { Link, Redirect, Route, Router, Switch, useLocation } from 'wouter';
import { ApiError, client, signOut, useApi } from './api.ts';
import { AuditPage } from './audit/audit.tsx';
import { ChatPage } from './chat/chat.tsx';
import { CostsPage } from './costs/costs.tsx';
import { InboxPage, useWaitingCount } from './desk/inbox.tsx';
import { SessionsPage } from './desk/sessions.tsx';
import { EvalsPage } from './evals/evals.tsx';
import { MemoryPage } from './memory/memory.tsx';
import { OverviewPage } from './overview/overview.tsx';
import { PromptsPage } from './prompts/prompts.tsx';
import { RunsPage } from './runs/list.tsx';
import { RunPage } from './runs/run.tsx';
import { SessionRuns } from './runs/session.tsx';
import { Outcomes } from './shell/actions.tsx';
import { useAddress, useQuery } from './shell/address.ts';
import { MeContext, useCan } from './shell/me.ts';
import { finishSignIn, SignIn } from './sign-in.tsx';
import { ToolsPage } from './tools/tools.tsx';
import { language, t } from './words.ts';
import './style.css';

/** A page with `needs` is for those who have one of these permissions. */
const PAGES = [
  { path: '/overview', title: t('Overview', '总览'), Icon: Gauge, Page: OverviewPage, needs: ['runs:read'] },
  { path: '/runs', title: t('Runs', '运行'), Icon: Activity, Page: RunsPage, needs: ['runs:read'] },
  { path: '/costs', title: t('Costs', '费用'), Icon: Coins, Page: CostsPage, needs: ['usage:read'] },
  { path: '/inbox', title: t('Inbox', '待办'), Icon: Inbox, Page: InboxPage },
  {
    path: '/sessions',
    title: t('Sessions', '会话'),
    Icon: Users,
    Page: SessionsPage,
    needs: ['sessions:read', 'sessions:hold'],
  },
  { path: '/chat', title: t('Chat', '对话'), Icon: MessagesSquare, Page: ChatPage },
  { path: '/tools', title: t('Tools', '工具'), Icon: Wrench, Page: ToolsPage },
  { path: '/prompts', title: t('Prompts', '提示词'), Icon: ScrollText, Page: PromptsPage, needs: ['prompts:read'] },
  { path: '/memory', title: t('Memory', '记忆'), Icon: Brain, Page: MemoryPage },
  { path: '/evals', title: t('Evals', '评测'), Icon: FlaskConical, Page: EvalsPage, needs: ['evals:read'] },
  { path: '/audit', title: t('Audit', '审计'), Icon: ShieldCheck, Page: AuditPage, needs: ['audit:read'] },
];

const root = document.documentElement;
root.lang = language;
root.dataset.theme =
  localStorage.getItem('longrein.theme') ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

function switchTheme(): void {
  root.dataset.theme = root.dataset.theme === 'dark' ? 'light' : 'dark';
  localStorage.setItem('longrein.theme', root.dataset.theme);
}

function switchLanguage(): void {
  localStorage.setItem('longrein.language', language === 'zh' ? 'en' : 'zh');
  location.reload();
}

function useOwnPages() {
  const can = useCan();
  return PAGES.filter(({ needs }) => !needs || can(...needs));
}

function Navigation({ user }: { user: string }) {
  const [here] = useLocation();
  const pages = useOwnPages();
  const waiting = useWaitingCount();
  return (
    <nav>
      <title>{[PAGES.find(({ path }) => here.startsWith(path))?.title, 'Longrein'].filter(Boolean).join(' · ')}</title>
      <button className="skip" onClick={() => document.querySelector('main')?.focus()}>
        {t('Skip to the page', '跳到正文')}
      </button>
      <strong className="brand">Longrein</strong>
      {pages.map(({ path, title, Icon }) => (
        <Link key={path} href={path} aria-current={here.startsWith(path) ? 'page' : undefined}>
          <Icon /> {title} {path === '/inbox' && waiting && <span className="badge waiting">{waiting}</span>}
        </Link>
      ))}
      <button className="apart" onClick={switchTheme}>
        <SunMoon /> {t('Theme', '主题')}
      </button>
      <button onClick={switchLanguage}>
        <Languages /> {t('中文', 'English')}
      </button>
      <button onClick={signOut}>
        <LogOut /> {t('Sign out', '退出')} <span className="quiet clip">{user}</span>
      </button>
    </nav>
  );
}

function Pages() {
  const pages = useOwnPages();
  return (
    <main tabIndex={-1}>
      <Switch>
        <Route path="/runs/session" component={SessionRuns} />
        <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        {pages.map(({ path, title, Page }) => (
          <Route key={path} path={path}>
            <h1>{title}</h1>
            <Suspense>
              <Page />
            </Suspense>
          </Route>
        ))}
        <Redirect to={pages[0]!.path} replace />
      </Switch>
    </main>
  );
}

function App({ signInError }: { signInError?: Error }) {
  const { data: me, error } = useApi(client.me, [], 30_000);
  if (error instanceof ApiError && error.status === 401) return <SignIn error={signInError} />;
  if (!me) return error ? <SignIn error={error} /> : null;
  return (
    <MeContext value={me}>
      <Router hook={useAddress} searchHook={useQuery}>
        <Navigation user={me.id} />
        <Pages />
      </Router>
    </MeContext>
  );
}

// A link that is pasted into an open console changes only the fragment.
addEventListener(
  'hashchange',
  (event) => event.newURL.includes('#/sign-in/') && (history.replaceState(null, '', event.newURL), location.reload()),
);
const signInError = await finishSignIn().then(
  () => undefined,
  (error: Error) => error,
);
createRoot(document.getElementById('root')!).render(
  <>
    <App signInError={signInError} />
    <Outcomes />
  </>,
);
