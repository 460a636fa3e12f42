import { memo } from 'react';
import Markdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';

/** An image's address could carry data out, and a link's text could hide where it leads. Both are shown as text. */
const INERT: Components = {
  img: ({ alt, src }) => <code>{`${alt ?? ''} ${src ?? ''}`}</code>,
  a: ({ children, href }) => (
    <>
      {children}
      {children !== href && (
        <>
          {' '}
          <code>{href}</code>
        </>
      )}
    </>
  ),
};

/** A model's Markdown. HTML in it stays text. Without `memo`, each streamed word would parse every answer again. */
export const Prose = memo(({ text }: { text: string }) => (
  <div className="prose">
    <Markdown remarkPlugins={[remarkGfm]} components={INERT}>
      {text}
    </Markdown>
  </div>
));
