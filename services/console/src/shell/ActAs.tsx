import { UsersRound } from "lucide-react";
import { useId, useState } from "react";
import { actAs, DEV_NAME, devName } from "../session";
import { useWords } from "../words";
import { Dialog } from "./controls";

/** Only where the gateway takes no tokens, and so believes any name. */
export function ActAs() {
  const t = useWords();
  const id = useId();
  const [name, setName] = useState<string>();
  const close = () => setName(undefined);
  return (
    <>
      <button type="button" aria-haspopup="dialog" onClick={() => setName("")}>
        <UsersRound />
        <span>{t.actingAs(devName())}</span>
      </button>
      {name !== undefined && (
        <Dialog label={t.actAs} className="confirm" onClose={close}>
          <div>
            <h2>{t.actAs}</h2>
            <p>{t.actAsHelp}</p>
            <form
              className="arguments"
              onSubmit={(event) => {
                event.preventDefault();
                actAs(name || "dev");
              }}
            >
              <div className="field">
                <label htmlFor={id}>{t.user}</label>
                <input
                  id={id}
                  autoComplete="off"
                  autoCapitalize="none"
                  placeholder="dev"
                  pattern={DEV_NAME.source}
                  title={t.nameRule}
                  value={name}
                  onChange={({ target }) => setName(target.value)}
                />
              </div>
              <div className="row">
                <button type="button" className="button" onClick={close}>
                  {t.cancel}
                </button>
                <button type="submit" className="button primary">
                  {t.switchUser}
                </button>
              </div>
            </form>
          </div>
        </Dialog>
      )}
    </>
  );
}
