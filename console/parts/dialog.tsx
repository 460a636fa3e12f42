import { Content, Portal, Root, Title } from '@radix-ui/react-dialog';
import { type ReactNode, useEffect, useState } from 'react';

/** A modal dialog, open for as long as it is rendered. Escape closes it, and the focus goes back. */
export function Dialog(props: { title: string; role?: 'alertdialog'; onClose: () => void; children: ReactNode }) {
  const [opener] = useState(document.activeElement as HTMLElement | null);
  useEffect(() => {
    const page = document.getElementById('root')!;
    const wasInert = page.inert;
    page.inert = true;
    return () => void (page.inert = wasInert);
  }, []);
  return (
    <Root open onOpenChange={props.onClose}>
      <Portal>
        <div className="backdrop">
          <Content
            className="card dialog"
            role={props.role ?? 'dialog'}
            aria-describedby={undefined}
            // The second half of a double click lands outside.
            onPointerDownOutside={(event) => event.preventDefault()}
            onCloseAutoFocus={() => document.activeElement === document.body && opener?.focus()}
          >
            <Title>{props.title}</Title>
            {props.children}
          </Content>
        </div>
      </Portal>
    </Root>
  );
}
