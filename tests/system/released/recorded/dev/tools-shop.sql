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
INSERT INTO "sureloop_ledger" VALUES('call_efa942d7a352bb43ce1a1564','refund','asked','','',1798604095.4770322,0,'{"kind":"question","message":"Refund 500 cents?","card":null,"why":"policy"}',1798604089.475052);
INSERT INTO "sureloop_ledger" VALUES('call_1d975f055982f8afe5aa9613','ship','running','unknown','24f1fe691d8dbf896f1338a281095d1b',1798604105.7250385,1,NULL,1798604099.7192438);
CREATE TABLE sureloop_ledger_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT sureloop_ledger_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "sureloop_ledger_version" VALUES('0001');
CREATE INDEX ix_sureloop_ledger_lease_until ON sureloop_ledger (lease_until);
COMMIT;
