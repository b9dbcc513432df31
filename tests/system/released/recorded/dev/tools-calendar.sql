BEGIN TRANSACTION;
CREATE TABLE calendar_events (
	user_id TEXT NOT NULL, 
	id VARCHAR(16) NOT NULL, 
	title TEXT NOT NULL, 
	start_at DATETIME NOT NULL, 
	end_at DATETIME NOT NULL, 
	location TEXT NOT NULL, 
	notes TEXT NOT NULL, 
	PRIMARY KEY (user_id, id)
);
INSERT INTO "calendar_events" VALUES('ada','drzz3tbb','Tasting','2035-03-01 14:00:00.000000','2035-03-01 15:00:00.000000','','');
CREATE TABLE sureloop_calendar_tools_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT sureloop_calendar_tools_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "sureloop_calendar_tools_version" VALUES('0001');
CREATE TABLE sureloop_ledger (
	call_id VARCHAR(64) NOT NULL, 
	tool VARCHAR(200) NOT NULL, 
	phase VARCHAR(16) NOT NULL, 
	on_crash VARCHAR(16) NOT NULL, 
	owner VARCHAR(64) NOT NULL, 
	lease_until DOUBLE NOT NULL, 
	starts INTEGER NOT NULL, 
	reply TEXT, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (call_id)
);
INSERT INTO "sureloop_ledger" VALUES('call_1b3cc2d602f12120edf117ae','create_calendar_event','done','rolls_back','ff88297840dc1b0df89bd9e046d111bc',1798604095.3063602,1,'{"kind":"outcome","content":"{\"type\":\"calendar_card.v1\",\"version\":\"v1\",\"data\":{\"id\":\"drzz3tbb\",\"title\":\"Tasting\",\"startAt\":\"2035-03-01T14:00:00Z\",\"endAt\":\"2035-03-01T15:00:00Z\",\"when\":\"Thursday 1 March 2035, 15:00–16:00\",\"location\":null,\"notes\":null,\"timezone\":\"Europe/Oslo\",\"status\":\"created\"},\"actions\":[{\"type\":\"link\",\"label\":\"View details\",\"target\":\"/calendar/events/drzz3tbb\"}]}","for_model":"{\"status\":\"created\",\"id\":\"drzz3tbb\",\"title\":\"Tasting\",\"when\":\"Thursday 1 March 2035, 15:00–16:00\"}","card_type":"calendar_card.v1","error":null,"fault":false,"stored":null,"stored_for_model":null,"files":[],"attachments":[]}',1798604089.241233);
INSERT INTO "sureloop_ledger" VALUES('call_aa4c0fc766ebdbd8c303c3b5','create_calendar_event','asked','','',1798604095.4357736,0,'{"kind":"question","message":"Add \"Audit\" on Friday 2 March 2035, 09:00–10:00 (Europe/Oslo)?","card":{"type":"calendar_card.v1","version":"v1","data":{"id":null,"title":"Audit","startAt":"2035-03-02T08:00:00Z","endAt":"2035-03-02T09:00:00Z","when":"Friday 2 March 2035, 09:00–10:00","location":null,"notes":null,"timezone":"Europe/Oslo","status":"pending"},"actions":[]},"why":"policy"}',1798604089.4347138);
CREATE TABLE sureloop_ledger_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT sureloop_ledger_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "sureloop_ledger_version" VALUES('0001');
CREATE INDEX ix_sureloop_ledger_lease_until ON sureloop_ledger (lease_until);
CREATE INDEX calendar_events_by_start ON calendar_events (user_id, start_at);
COMMIT;
