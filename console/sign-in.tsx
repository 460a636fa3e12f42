import { clientWith, keepToken, useAction, useApi } from './api.ts';
import { Field, Form, Problem } from './parts/basics.tsx';
import { t } from './words.ts';

type Oidc = { issuer: string; clientId: string; scope?: string; params?: Record<string, string> };

const waysIn = () => clientWith().request<{ oidc?: Oidc }>('GET', '/sign-in');

async function oidcClient({ issuer, clientId, scope, params }: Oidc) {
  const { OidcClient } = await import('oidc-client-ts');
  const redirect = location.origin + location.pathname;
  return new OidcClient({
    authority: issuer,
    client_id: clientId,
    redirect_uri: redirect,
    scope,
    extraQueryParams: params,
  });
}

/** Takes up a one-time link or a provider's answer, and removes it from the address. */
export async function finishSignIn(): Promise<void> {
  const { href, hash, search, pathname } = location;
  const [, code] = /^#\/sign-in\/(.+)/.exec(hash) ?? [];
  if (!code && !new URLSearchParams(search).has('state')) return;
  history.replaceState(null, '', pathname);
  if (code)
    return keepToken((await clientWith().request<{ token: string }>('POST', '/sign-in', { body: { code } })).token);
  const { oidc } = await waysIn();
  if (!oidc) return;
  const answer = await (await oidcClient(oidc)).processSigninResponse(href);
  keepToken(answer.access_token);
  // A link to a case still leads there.
  history.replaceState(null, '', pathname + String(answer.userState));
}

export function SignIn({ error }: { error?: Error }) {
  const oidc = useApi(waysIn, []).data?.oidc;
  const action = useAction();
  const goToProvider = async (settings: Oidc) =>
    location.assign((await (await oidcClient(settings)).createSigninRequest({ state: location.hash || '#/' })).url);
  async function takeToken({ token = '' }: Record<string, string>): Promise<void> {
    // A token is printable ASCII. Anything else came with the paste, and no header could hold it.
    const pasted = token.replace(/^\W*Bearer\s/i, '').replaceAll(/[^!-~]|["'`]/g, '');
    await clientWith(pasted).me();
    keepToken(pasted);
    location.reload();
  }
  return (
    <main className="card sign-in">
      <h1>{t('Sign in to Longrein', '登录 Longrein')}</h1>
      <Problem error={action.error ?? error} />
      {oidc && (
        <button className="primary" onClick={() => action.run(() => goToProvider(oidc))}>
          {t('Sign in with your organisation', '使用组织账号登录')}
        </button>
      )}
      <p className="quiet">
        {t(
          'Open the link that “longrein serve” printed, or paste a token.',
          '请打开“longrein serve”输出的链接，或粘贴令牌。',
        )}
      </p>
      <Form submit={t('Sign in', '登录')} onSubmit={takeToken}>
        <Field label={t('Token', '令牌')} name="token" type="password" autoComplete="off" required />
      </Form>
    </main>
  );
}
