import { type NextRequest, NextResponse } from 'next/server';

/** Stands in for your app's sign-in: each browser is a visitor, known by a random cookie. */
export function proxy(request: NextRequest) {
  const response = NextResponse.next();
  if (!request.cookies.has('visitor'))
    response.cookies.set('visitor', crypto.randomUUID(), { httpOnly: true, sameSite: 'lax' });
  return response;
}

export const config = { matcher: '/' };
