ALTER TABLE products ALTER price TYPE integer USING round(price::numeric * 100);
ALTER TABLE products RENAME price TO cents;
