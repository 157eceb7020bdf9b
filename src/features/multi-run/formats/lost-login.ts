import { type Fields, fields, strings, text } from "../../../os/json.ts";
import { pathOf, routeOf } from "../route.ts";

const LOGIN_SEGMENT = /^(log-?in|sign-?in|sign-?up|auth|authenticate|sso)$/i;
/** A control is its role and then its name, as in `textbox "Password"`. */
const PASSWORD_FIELD = /^(textbox|searchbox)\b.*\b(password|passcode|passwort|mot de passe)\b/is;

/** Why a run that was given a login seems to have started without it. */
export function lostLogin(data: Fields, firstPage: Fields | undefined): string | undefined {
  const told = text(fields(data.sessionLost).reason);
  if (told !== undefined || !firstPage || !text(fields(data.target).storageStatePath)) return told;
  const url = text(firstPage.url) ?? "";
  const segments = pathOf(url).split("/");
  if (segments.some((segment) => LOGIN_SEGMENT.test(segment))) return `it started on a login page, ${routeOf(url)}`;
  const asksPassword = strings(firstPage.controls).some((control) => PASSWORD_FIELD.test(control));
  return asksPassword ? `its first page, ${routeOf(url)}, asked for a password` : undefined;
}
