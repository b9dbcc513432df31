import { type Card, isCard } from "@sureloop/client";
import { humanise } from "../format";
import { Fallback } from "../shell/controls";
import { EventCard, EventList } from "./Calendar";
import { CardActions } from "./CardActions";
import { SavedTable } from "./SavedTable";
import { Value } from "./Value";

export function CardView({ card }: { card: Card }) {
  // Any tool may use a known type's name, with other data.
  return (
    <div className="card" data-card={card.type}>
      <Fallback instead={<AnyCard card={card} />}>
        {isCard(card, "calendar_card.v1") ? (
          <EventCard event={card.data} />
        ) : isCard(card, "calendar_list.v1") ? (
          <EventList list={card.data} />
        ) : isCard(card, "table_card.v1") ? (
          <SavedTable table={card.data} />
        ) : (
          <AnyCard card={card} />
        )}
      </Fallback>
      <CardActions actions={card.actions} />
    </div>
  );
}

function AnyCard({ card }: { card: Card }) {
  return (
    <div className="padded">
      <p className="card-title">{humanise(card.type.replace(/(_card)?(\.v\d+)?$/, ""))}</p>
      <Value value={card.data} labelled />
    </div>
  );
}
