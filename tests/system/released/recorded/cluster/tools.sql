SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.calendar_events (
    user_id text NOT NULL,
    id character varying(16) NOT NULL,
    title text NOT NULL,
    start_at timestamp with time zone NOT NULL,
    end_at timestamp with time zone NOT NULL,
    location text NOT NULL,
    notes text NOT NULL
);
CREATE TABLE public.sureloop_calendar_tools_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.sureloop_ledger (
    call_id character varying(64) NOT NULL,
    tool character varying(200) NOT NULL,
    phase character varying(16) NOT NULL,
    on_crash character varying(16) NOT NULL,
    owner character varying(64) NOT NULL,
    lease_until double precision NOT NULL,
    starts integer NOT NULL,
    reply text,
    created_at double precision NOT NULL
);
CREATE TABLE public.sureloop_ledger_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.sureloop_tables_tools_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.tables_owners (
    user_id text NOT NULL
);
CREATE TABLE public.tables_saved (
    user_id text NOT NULL,
    name_key text NOT NULL,
    name text NOT NULL,
    columns_json text NOT NULL,
    row_count integer NOT NULL,
    rows_json text NOT NULL
);
INSERT INTO public.calendar_events VALUES ('ada', 'pvtbvk7j', 'Tasting', '2035-03-01 14:00:00+00', '2035-03-01 15:00:00+00', '', '');
INSERT INTO public.sureloop_calendar_tools_version VALUES ('0001');
INSERT INTO public.sureloop_ledger VALUES ('call_5d8b84c5e0517e848d128bf2', 'save_table', 'done', 'rolls_back', '34a178f763b69ad87e1d2759b6d660c1', 1798604145.997009, 1, '{"kind":"outcome","content":"{\"type\":\"table_card.v1\",\"version\":\"v1\",\"data\":{\"status\":\"created\",\"name\":\"teas\",\"rowCount\":2,\"columns\":[\"tea\",\"boxes\"],\"rows\":[[\"Assam\",\"12\"],[\"Sencha\",\"30\"]],\"hasMore\":false},\"actions\":[]}","for_model":"{\"status\":\"created\",\"added\":2,\"rows\":2,\"sql\":\"\\\"teas\\\" (\\\"tea\\\" text, \\\"boxes\\\" number)\"}","card_type":"table_card.v1","error":null,"fault":false,"stored":null,"stored_for_model":null,"files":[],"attachments":[]}', 1798604139.9939492);
INSERT INTO public.sureloop_ledger VALUES ('call_cb023906718bac7238a1bc01', 'create_calendar_event', 'done', 'rolls_back', 'e1a2a145501cfd4c71a69bf09773dc83', 1798604146.432601, 1, '{"kind":"outcome","content":"{\"type\":\"calendar_card.v1\",\"version\":\"v1\",\"data\":{\"id\":\"pvtbvk7j\",\"title\":\"Tasting\",\"startAt\":\"2035-03-01T14:00:00Z\",\"endAt\":\"2035-03-01T15:00:00Z\",\"when\":\"Thursday 1 March 2035, 15:00–16:00\",\"location\":null,\"notes\":null,\"timezone\":\"Europe/Oslo\",\"status\":\"created\"},\"actions\":[{\"type\":\"link\",\"label\":\"View details\",\"target\":\"/calendar/events/pvtbvk7j\"}]}","for_model":"{\"status\":\"created\",\"id\":\"pvtbvk7j\",\"title\":\"Tasting\",\"when\":\"Thursday 1 March 2035, 15:00–16:00\"}","card_type":"calendar_card.v1","error":null,"fault":false,"stored":null,"stored_for_model":null,"files":[],"attachments":[]}', 1798604140.278364);
INSERT INTO public.sureloop_ledger VALUES ('call_42ef4556b2edc7fc94053c2f', 'create_calendar_event', 'asked', '', '', 1798604146.613409, 0, '{"kind":"question","message":"Add \"Audit\" on Friday 2 March 2035, 09:00–10:00 (Europe/Oslo)?","card":{"type":"calendar_card.v1","version":"v1","data":{"id":null,"title":"Audit","startAt":"2035-03-02T08:00:00Z","endAt":"2035-03-02T09:00:00Z","when":"Friday 2 March 2035, 09:00–10:00","location":null,"notes":null,"timezone":"Europe/Oslo","status":"pending"},"actions":[]},"why":"policy"}', 1798604140.6120813);
INSERT INTO public.sureloop_ledger VALUES ('call_c7239e01d1e5e649f5d0de23', 'refund', 'asked', '', '', 1798604146.813826, 0, '{"kind":"question","message":"Refund 500 cents?","card":null,"why":"policy"}', 1798604140.7806141);
INSERT INTO public.sureloop_ledger VALUES ('call_fdb62437460241ae4e12c5e5', 'ship', 'running', 'unknown', 'eb36acfd4282c6ad9f4ef642838eecac', 1798604157.583625, 1, NULL, 1798604151.5751631);
INSERT INTO public.sureloop_ledger_version VALUES ('0001');
INSERT INTO public.sureloop_tables_tools_version VALUES ('0001');
INSERT INTO public.tables_owners VALUES ('ada');
INSERT INTO public.tables_saved VALUES ('ada', 'teas', 'teas', '[{"name": "tea", "type": "text", "unit": "", "looks_numeric": false}, {"name": "boxes", "type": "number", "unit": "", "looks_numeric": false}]', 2, '[["Assam","12"],["Sencha","30"]]');
ALTER TABLE ONLY public.calendar_events
    ADD CONSTRAINT calendar_events_pkey PRIMARY KEY (user_id, id);
ALTER TABLE ONLY public.sureloop_calendar_tools_version
    ADD CONSTRAINT sureloop_calendar_tools_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.sureloop_ledger
    ADD CONSTRAINT sureloop_ledger_pkey PRIMARY KEY (call_id);
ALTER TABLE ONLY public.sureloop_ledger_version
    ADD CONSTRAINT sureloop_ledger_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.sureloop_tables_tools_version
    ADD CONSTRAINT sureloop_tables_tools_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.tables_owners
    ADD CONSTRAINT tables_owners_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.tables_saved
    ADD CONSTRAINT tables_saved_pkey PRIMARY KEY (user_id, name_key);
CREATE INDEX calendar_events_by_start ON public.calendar_events USING btree (user_id, start_at);
CREATE INDEX ix_sureloop_ledger_lease_until ON public.sureloop_ledger USING btree (lease_until);
