BEGIN TRANSACTION;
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
INSERT INTO "sureloop_ledger" VALUES('call_0699c6d53b00b64dc4ccc7fa','save_table','done','rolls_back','c2e702d1f671cffc8dc7e43896da26d6',1798604094.926261,1,'{"kind":"outcome","content":"{\"type\":\"table_card.v1\",\"version\":\"v1\",\"data\":{\"status\":\"created\",\"name\":\"teas\",\"rowCount\":2,\"columns\":[\"tea\",\"boxes\"],\"rows\":[[\"Assam\",\"12\"],[\"Sencha\",\"30\"]],\"hasMore\":false},\"actions\":[]}","for_model":"{\"status\":\"created\",\"added\":2,\"rows\":2,\"sql\":\"\\\"teas\\\" (\\\"tea\\\" text, \\\"boxes\\\" number)\"}","card_type":"table_card.v1","error":null,"fault":false,"stored":null,"stored_for_model":null,"files":[],"attachments":[]}',1798604088.9224153);
CREATE TABLE sureloop_ledger_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT sureloop_ledger_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "sureloop_ledger_version" VALUES('0001');
CREATE TABLE sureloop_tables_tools_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT sureloop_tables_tools_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "sureloop_tables_tools_version" VALUES('0001');
CREATE TABLE tables_owners (
	user_id TEXT NOT NULL, 
	PRIMARY KEY (user_id)
);
INSERT INTO "tables_owners" VALUES('ada');
CREATE TABLE tables_saved (
	user_id TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	name TEXT NOT NULL, 
	columns_json TEXT NOT NULL, 
	row_count INTEGER NOT NULL, 
	rows_json TEXT NOT NULL, 
	PRIMARY KEY (user_id, name_key)
);
INSERT INTO "tables_saved" VALUES('ada','teas','teas','[{"name": "tea", "type": "text", "unit": "", "looks_numeric": false}, {"name": "boxes", "type": "number", "unit": "", "looks_numeric": false}]',2,'[["Assam","12"],["Sencha","30"]]');
CREATE INDEX ix_sureloop_ledger_lease_until ON sureloop_ledger (lease_until);
COMMIT;
