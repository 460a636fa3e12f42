import { useLayoutEffect, useRef } from 'react';

const NEAR_PX = 40;

/** Props for a box that scrolls after its new content, but only while the reader is at its end. */
export function useFollowing() {
  const ref = useRef<HTMLDivElement>(null);
  const heightBefore = useRef(0);
  useLayoutEffect(() => {
    const box = ref.current!;
    if (box.scrollTop + box.clientHeight >= heightBefore.current - NEAR_PX) box.scrollTop = box.scrollHeight;
    heightBefore.current = box.scrollHeight;
  });
  return { ref };
}
