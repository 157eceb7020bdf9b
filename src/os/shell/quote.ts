/** One word that every POSIX shell and zsh read back as exactly this text. */
export function shellQuote(text: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) && !/^\w+\+?=/.test(text)
    ? text
    : `'${text.replaceAll("'", "'\\''")}'`;
}
