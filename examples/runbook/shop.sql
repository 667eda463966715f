CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL, price text NOT NULL);
INSERT INTO products VALUES (1, 'Tea', '4.50'), (2, 'Kettle', '29.99'), (3, 'Cup', '7');
