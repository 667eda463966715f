SELECT count(*), sum(hashtextextended(products::text, 0)) FROM products;
